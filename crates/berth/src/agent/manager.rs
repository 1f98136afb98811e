//! Tells a service manager how the agent is doing, as in sd_notify(3). Without `NOTIFY_SOCKET`, nothing is sent.

use sd_notify::NotifyState;

pub fn ready() {
    tell(&[NotifyState::Ready]);
}

/// [`ready`] must follow. A unit of `Type=notify-reload` waits for both, and needs the time.
pub fn reloading() {
    tell(&Vec::from_iter([NotifyState::Reloading].into_iter().chain(NotifyState::monotonic_usec_now())));
}

pub fn stopping() {
    tell(&[NotifyState::Stopping]);
}

fn tell(state: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(state) {
        tracing::warn!(%error, "cannot reach the service manager at NOTIFY_SOCKET");
    }
}
