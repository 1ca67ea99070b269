//! The HTTP interface.

use argon2::{Argon2, password_hash::PasswordHasher};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use metrics_exporter_prometheus::PrometheusHandle;
use pool_runtime::sized_pool;
use serde::Deserialize;

use crate::orders::{Order, Orders};

pub fn router(orders: Orders, metrics: PrometheusHandle) -> Router {
    Router::new()
        .route("/orders", get(list_orders).post(add_order))
        .route("/password", post(hash_password))
        .route("/health", get(async || "ok\n"))
        .route("/metrics", get(move || async move { metrics.render() }))
        .with_state(orders)
}

#[derive(Deserialize)]
struct Filter {
    customer: Option<u32>,
}

async fn list_orders(
    State(orders): State<Orders>,
    Query(filter): Query<Filter>,
) -> Result<Json<Vec<Order>>, Failure> {
    Ok(Json(orders.largest(filter.customer).await?))
}

async fn add_order(
    State(orders): State<Orders>,
    Json(order): Json<Order>,
) -> Result<StatusCode, Failure> {
    orders.add(order).await?;
    Ok(StatusCode::CREATED)
}

/// A hash takes 19 MiB, so the pool's size also bounds the memory that a flood of requests uses.
#[sized_pool(cpu_bound, name = "passwords")]
async fn hash_password(password: String) -> Result<String, Failure> {
    let hash = Argon2::default().hash_password(password.as_bytes())?;
    Ok(hash.to_string())
}

/// An error whose cause is for the operator, not the client.
struct Failure(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        eprintln!("request failed: {:#}", self.0);
        StatusCode::INTERNAL_SERVER_ERROR.into_response()
    }
}
