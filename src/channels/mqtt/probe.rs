//! Trying the broker. It uses a client id of its own and leaves no will, so a daemon that is connected notices nothing.

use rumqttc::{AsyncClient, ConnectionError, Event, Outgoing};

use super::MqttSettings;
use super::connection::Fault;
use crate::base::text::random_id;

impl MqttSettings {
    /// It blocks, for five seconds at most once the name has been looked up.
    pub fn probe(&self) -> Result<String, String> {
        let attempt = || {
            let (client, mut events) =
                AsyncClient::new(self.options(&format!("pinward-check-{}", random_id(8)))?, 1);
            let visit = async {
                events.poll().await?;
                let _ = client.try_disconnect();
                while events
                    .poll()
                    .await
                    .is_ok_and(|event| event != Event::Outgoing(Outgoing::Disconnect))
                {
                }
                Ok(())
            };
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            runtime
                .map_err(|error| error.to_string())?
                .block_on(visit)
                .map_err(|error: ConnectionError| Fault::from(error).explain())
        };
        let broker = &self.broker;
        attempt()
            .map(|()| format!("{broker} lets us in"))
            .map_err(|problem: String| format!("{broker}: {problem}"))
    }
}
