//! The database. Every query runs on the `db` pool, so none blocks an async thread.

use std::{ops::Deref, path::Path, time::Duration};

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender};
use pool_runtime::{Pool, sized_pool};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

const CONNECTIONS: usize = 8;

/// How long a write waits for another's lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

// Writes wait for the disk and reads hardly wait, so the share depends on the traffic.
// If SIZED_POOL_DB_MAX lifts the bound, the extra threads wait for a connection.
#[sized_pool(blocking = 0.5, max = CONNECTIONS, name = "db")]
static DB: Pool;

#[derive(Deserialize, Serialize)]
pub struct Order {
    customer: u32,
    cents: u32,
}

#[derive(Clone)]
pub struct Orders {
    idle: Receiver<Connection>,
    give_back: Sender<Connection>,
}

impl Orders {
    #[sized_pool(pool = DB)]
    pub fn open(file: &Path) -> Result<Self> {
        Connection::open(file)?.execute_batch(include_str!("schema.sql"))?;
        let (give_back, idle) = crossbeam_channel::bounded(CONNECTIONS);
        for _ in 0..CONNECTIONS {
            let connection = Connection::open(file)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            give_back.send(connection).expect("`idle` is alive");
        }
        Ok(Self { idle, give_back })
    }

    /// Waits for an idle connection, which goes back even if the query panics.
    fn connection(&self) -> Result<impl Deref<Target = Connection>> {
        let give_back = |connection| _ = self.give_back.send(connection);
        Ok(scopeguard::guard(self.idle.recv()?, give_back))
    }

    /// The 20 largest orders of one customer, or of all.
    #[sized_pool(pool = DB)]
    pub async fn largest(self, customer: Option<u32>) -> Result<Vec<Order>> {
        let connection = self.connection()?;
        let mut query = connection.prepare_cached(
            "SELECT customer, cents FROM orders WHERE ?1 IS NULL OR customer = ?1
             ORDER BY cents DESC LIMIT 20",
        )?;
        let orders = query.query_map([customer], |row| {
            Ok(Order {
                customer: row.get(0)?,
                cents: row.get(1)?,
            })
        })?;
        Ok(orders.collect::<Result<_, _>>()?)
    }

    #[sized_pool(pool = DB)]
    pub async fn add(self, order: Order) -> Result<()> {
        self.connection()?.execute(
            "INSERT INTO orders (customer, cents) VALUES (?1, ?2)",
            (order.customer, order.cents),
        )?;
        Ok(())
    }
}
