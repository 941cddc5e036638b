//! Serves `gaps`, `verify`, `generate`, `fix` and `qa` to a coding agent, over the Model Context Protocol on stdio.
//!
//! It uses only the public library, so the settings, the sandbox and the rules of consent are those of the command.

mod answers;
mod calls;
mod tools;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use testcraft::Testcraft;

use self::calls::Calls;
use self::tools::Server;

const POLL: Duration = Duration::from_millis(100);

/// Serves one client until it closes the input, or `is_stopped` says so. No flow is still running when it returns.
pub fn serve(testcraft: Testcraft, is_stopped: impl Fn() -> bool) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let calls = Arc::new(Calls::new(testcraft));
    let served = runtime.block_on(async {
        let session = async {
            match Server(Arc::clone(&calls)).serve(rmcp::transport::stdio()).await {
                Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(io::Error::other(error)),
            }
        };
        let stopped = async {
            while !is_stopped() {
                tokio::time::sleep(POLL).await;
            }
        };
        let served = tokio::select! {
            served = session => served,
            () = stopped => Ok(()),
        };
        calls.end_all().await;
        served
    });
    // A read of the standard input cannot be cancelled.
    runtime.shutdown_background();
    served
}
