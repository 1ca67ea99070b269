//! Downloads and hashes pages from a slow server, on rayon's default pool and on a sized one.
//!
//! ```text
//! cargo run --release --example fetch
//! SIZED_POOL_FETCH_ALL_THREADS=4 cargo run --release --example fetch
//! pool-tune -- target/release/examples/fetch --no-baseline
//! ```

use std::time::{Duration, Instant};
use std::{env, error::Error, thread};

use pool_runtime::rayon::{self, prelude::*};
use pool_runtime::sized_pool;
use sha2::{Digest, Sha256};
use tiny_http::{Request, Response, Server};
use ureq::Agent;

const PAGES: usize = 300;
const PAGE_BYTES: usize = 512 << 10;
const SERVER_DELAY: Duration = Duration::from_millis(50);

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;
type Hash = [u8; 32];

#[sized_pool(blocking = 0.9)]
fn fetch_all(client: &Agent, urls: &[String]) -> Result<Vec<Hash>> {
    // Without `with_max_len(1)`, rayon hands out chunks and slow pages queue behind each other.
    let urls = urls.par_iter().with_max_len(1);
    urls.map(|url| fetch(client, url)).collect()
}

/// The same body with no attribute.
fn fetch_all_on_default_pool(client: &Agent, urls: &[String]) -> Result<Vec<Hash>> {
    let urls = urls.par_iter().with_max_len(1);
    urls.map(|url| fetch(client, url)).collect()
}

fn fetch(client: &Agent, url: &str) -> Result<Hash> {
    let page = client.get(url).call()?.body_mut().read_to_vec()?;
    Ok(Sha256::digest(page).into())
}

fn main() -> Result<()> {
    let with_baseline = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => true,
        [flag] if flag == "--no-baseline" => false,
        _ => return Err("usage: fetch [--no-baseline]".into()),
    };
    // Both ends of every connection are in this process, and macOS starts it with 256 files.
    rlimit::increase_nofile_limit(4 * PAGES as u64)?;

    let site = start_server()?;
    let urls: Vec<_> = (0..PAGES).map(|page| format!("{site}/{page}")).collect();
    let client = Agent::config_builder()
        .proxy(None)
        .timeout_global(Some(Duration::from_secs(30)))
        // On a reused connection this server's replies can stall, which would skew the times.
        .max_idle_connections(0)
        .build()
        .new_agent();
    println!("Hashing {PAGES} pages from {site}, which takes {SERVER_DELAY:?} to answer.\n");

    let on_default_pool = || {
        let label = format!("default pool, {} threads", rayon::current_num_threads());
        timed(&label, || fetch_all_on_default_pool(&client, &urls))
    };
    let baseline = with_baseline.then(on_default_pool).transpose()?;
    let (hashes, seconds) = timed("#[sized_pool(blocking = 0.9)]", || {
        fetch_all(&client, &urls)
    })?;
    if let Some((expected, default_seconds)) = baseline {
        if hashes != expected {
            return Err("the two runs gave different hashes".into());
        }
        let speed_up = default_seconds / seconds;
        println!("The hashes agree. Speed-up: {speed_up:.1} times.");
    }

    println!("\n{}", pool_runtime::report());
    Ok(())
}

fn timed<T>(label: &str, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    let value = work()?;
    let seconds = start.elapsed().as_secs_f64();
    println!("{label:<30} {seconds:6.2} s");
    Ok((value, seconds))
}

/// Serves any number of requests at once on a free loopback port, and returns its URL.
fn start_server() -> Result<String> {
    let server = Server::http("127.0.0.1:0")?;
    let url = format!("http://{}", server.server_addr());
    thread::spawn(move || {
        for request in server.incoming_requests() {
            thread::spawn(|| answer_slowly(request));
        }
    });
    Ok(url)
}

fn answer_slowly(request: Request) -> std::io::Result<()> {
    thread::sleep(SERVER_DELAY);
    let line = format!("This is page {}.\n", request.url());
    let page = Response::from_string(line.repeat(PAGE_BYTES / line.len()));
    request.respond(page.with_chunked_threshold(usize::MAX))
}
