//! A dictionary through `trestle-client`, as an application would use it.

use std::io;

use trestle_client::{Client, Dictionary, Raw, Settings};

use super::Session;
use crate::data::{Key, Prefix};
use crate::options::Options;

pub struct RustClient {
    client: Client,
    dictionary: Dictionary<Vec<u8>, Vec<u8>>,
}

impl Session<'_> for RustClient {
    async fn connect(options: &Options) -> io::Result<Self> {
        let url = format!("http://{}", options.address);
        let client = Client::new(&Settings { url, account_key: options.key.clone(), ca: None });
        let dictionary = Dictionary::with_codec(&options.name, Raw);
        Ok(Self { client: client.map_err(io::Error::other)?, dictionary })
    }

    async fn create(&mut self) -> io::Result<()> {
        self.dictionary.create(&self.client).await.map(drop).map_err(io::Error::other)
    }

    async fn count(&mut self) -> io::Result<usize> {
        let count = self.dictionary.count(&self.client).await.map_err(io::Error::other)?;
        count.try_into().map_err(io::Error::other)
    }

    async fn write(&mut self, key: Key, value: &str) -> io::Result<()> {
        let outcome = self.dictionary.set(&self.client, &key.bytes(), Vec::from(value)).await;
        outcome.map(drop).map_err(io::Error::other)
    }

    async fn read(&mut self, key: Key, prefix: &Prefix) -> io::Result<usize> {
        let value =
            self.dictionary.get(&self.client, &key.bytes()).await.map_err(io::Error::other)?;
        Ok(value.map_or(0, |value| prefix.count(&value)))
    }
}
