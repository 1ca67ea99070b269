//! A web service whose blocking work runs on two sized pools, `db` and `passwords`.
//!
//! ```text
//! cargo run --release -p service
//! wrk -d5s http://127.0.0.1:8080/orders
//! curl http://127.0.0.1:8080/metrics
//! ```

mod orders;
mod routes;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use clap::Parser;
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::{net::TcpListener, sync::watch};

/// How long requests in progress may take to finish after a signal.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Parser)]
#[command(about)]
struct Options {
    /// The address to serve on; port 0 picks a free one
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,

    /// The SQLite file, filled with sample orders if new [default: a temporary file]
    #[arg(long, value_name = "FILE")]
    database: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Options { listen, database } = Options::parse();
    pool_runtime::check_env()?;

    let (stop, stopping) = watch::channel(false);
    ctrlc::set_handler(move || _ = stop.send(true))?;
    let stopped = || {
        let mut stopping = stopping.clone();
        async move { _ = stopping.changed().await }
    };

    let metrics = PrometheusBuilder::new().install_recorder()?;
    pool_runtime::measure();

    let scratch = tempfile::tempdir()?;
    let database = database.unwrap_or_else(|| scratch.path().join("orders.db"));
    let orders =
        orders::Orders::open(&database).with_context(|| format!("cannot open {database:?}"))?;

    let listener = TcpListener::bind(listen)
        .await
        .with_context(|| format!("cannot listen on {listen}; --listen sets another address"))?;
    println!("listening on http://{}", listener.local_addr()?);

    let server = axum::serve(listener, routes::router(orders, metrics));
    let overdue = async {
        stopped().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        served = server.with_graceful_shutdown(stopped()) => served?,
        () = overdue => eprintln!("closing the connections still open after {GRACE:?}"),
    }
    Ok(())
}
