//! Serves `gaps`, `verify`, `generate`, `fix` and `qa` to a coding agent, over the Model Context Protocol on stdio.
//!
//! It uses only the public library, so the settings, the sandbox and the rules of consent are those of the command.

mod answers;
mod calls;
mod tools;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use testcraft::Testcraft;
use tokio_util::io::InspectReader;

use self::calls::Calls;
use self::tools::Server;

const POLL: Duration = Duration::from_millis(100);

/// Serves one client until it closes the input, or `is_stopped` says so. No flow is still running when it returns.
pub fn serve(testcraft: Testcraft, is_stopped: impl Fn() -> bool) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let calls = Arc::new(Calls::new(testcraft));
    let served = runtime.block_on(async {
        // rmcp lets calls go on for some seconds after the input has ended, and one of them may write.
        let ((input, output), has_ended) = (rmcp::transport::stdio(), Arc::new(AtomicBool::new(false)));
        let end = Arc::clone(&has_ended);
        let input = InspectReader::new(input, move |bytes| _ = end.fetch_or(bytes.is_empty(), Ordering::Relaxed));
        let session = async {
            match Server(Arc::clone(&calls)).serve((input, output)).await {
                Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(io::Error::other(error)),
            }
        };
        let stopped = async {
            while !is_stopped() && !has_ended.load(Ordering::Relaxed) {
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
