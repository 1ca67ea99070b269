//! The end of what a program prints, in bounded memory.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::text::printable;

const KEPT_BYTES: usize = 8 << 10;
const SHOWN_LINES: usize = 20;
/// A process that escaped its tree may hold the pipe open for ever.
const DRAIN_TIME: Duration = Duration::from_secs(1);

pub struct Tail {
    kept: Arc<Mutex<VecDeque<u8>>>,
    /// Disconnects at the end of the stream.
    open: Receiver<()>,
}

impl Tail {
    /// Drains `stream` on a thread of its own, and copies it to `echo`.
    pub fn follow(mut stream: impl Read + Send + 'static, echo: Box<dyn Write + Send>) -> Self {
        let kept = Arc::new(Mutex::default());
        let (reading, open) = mpsc::channel();
        let mut keeper = Keeper {
            kept: Arc::clone(&kept),
            echo,
        };
        thread::spawn(move || {
            let _ = io::copy(&mut stream, &mut keeper);
            drop(reading);
        });
        Self { kept, open }
    }

    /// Call it once the program has ended.
    pub fn text(&self) -> String {
        let _ = self.open.recv_timeout(DRAIN_TIME);
        String::from_utf8_lossy(self.kept.lock().unwrap().make_contiguous()).into_owned()
    }

    /// The last lines under a heading, ready to follow a message. Empty if nothing was printed.
    pub fn quote(&self, stream: &str) -> String {
        let text = self.text().replace('\t', "    ");
        let lines: Vec<_> = text.trim_end().lines().map(printable).collect();
        match &lines[lines.len().saturating_sub(SHOWN_LINES)..] {
            [] => String::new(),
            last => format!("\nThe end of its {stream}:\n  {}", last.join("\n  ")),
        }
    }
}

struct Keeper {
    kept: Arc<Mutex<VecDeque<u8>>>,
    echo: Box<dyn Write + Send>,
}

impl Write for Keeper {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A closed terminal is no reason to break the program's pipe.
        let _ = self.echo.write_all(bytes).and_then(|()| self.flush());
        let mut kept = self.kept.lock().unwrap();
        kept.extend(bytes);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.echo.flush()
    }
}
