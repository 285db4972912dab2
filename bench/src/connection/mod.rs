//! HTTP, one call at a time. The generator shares its cores with the servers under test, so this
//! does no more than it must.

mod http1;
mod http2;

use std::io;
use std::path::Path;
use std::sync::Arc;

use http::HeaderMap;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use self::http1::Http1;
use self::http2::Http2;
use crate::options::Options;

pub struct Request<'a> {
    pub verb: &'static str,
    pub target: &'a str,
    pub headers: &'a [(&'static str, &'a str)],
    pub body: &'a [u8],
}

pub enum Connection {
    Http1(Http1),
    Http2(Box<Http2>),
}

impl Connection {
    pub async fn open(options: &Options) -> io::Result<Self> {
        let tcp = tcp(&options.address).await?;
        let protocol = if options.http2.is_some() { "h2" } else { "http/1.1" };
        let (scheme, stream): (_, Box<dyn Stream>) = match &options.ca {
            Some(ca) => {
                let name = ServerName::from(tcp.peer_addr()?.ip());
                ("https", Box::new(connector(ca, protocol)?.connect(name, tcp).await?))
            }
            None => ("http", Box::new(tcp)),
        };
        Ok(match options.http2 {
            Some(_) => {
                let origin = format!("{scheme}://{}", options.address);
                Self::Http2(Box::new(Http2::open(stream, origin).await.map_err(io::Error::other)?))
            }
            None => Self::Http1(Http1::new(stream, options.address.clone())),
        })
    }

    pub fn share(&self) -> Option<Self> {
        match self {
            Self::Http1(_) => None,
            Self::Http2(connection) => Some(Self::Http2(connection.clone())),
        }
    }

    pub async fn call(&mut self, request: Request<'_>) -> io::Result<Answer<'_>> {
        match self {
            Self::Http1(connection) => connection.call(request).await,
            Self::Http2(connection) => connection.call(request).await.map_err(io::Error::other),
        }
    }
}

pub async fn tcp(address: &str) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

fn connector(ca: &Path, protocol: &str) -> io::Result<TlsConnector> {
    let mut roots = rustls::RootCertStore::empty();
    let ca = CertificateDer::from_pem_file(ca).map_err(io::Error::other)?;
    roots.add(ca).map_err(io::Error::other)?;
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let mut config = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![protocol.into()];
    Ok(Arc::new(config).into())
}

pub struct Answer<'a> {
    status: u16,
    headers: Headers<'a>,
    body: &'a [u8],
}

enum Headers<'a> {
    Unparsed(&'a [u8]),
    /// With the trailers.
    Parsed(&'a HeaderMap),
}

impl<'a> Answer<'a> {
    /// The body. Any status but a success is an error.
    pub fn success(&self) -> io::Result<&'a [u8]> {
        match self.status {
            200..300 => Ok(self.body),
            status => {
                Err(io::Error::other(format!("{status} {}", String::from_utf8_lossy(self.body))))
            }
        }
    }

    pub fn success_or_absence(&self) -> io::Result<()> {
        if self.status == 404 { Ok(()) } else { self.success().map(drop) }
    }

    pub fn header(&self, name: &str) -> Option<&'a str> {
        match self.headers {
            Headers::Unparsed(head) => http1::header(head, name),
            Headers::Parsed(headers) => headers.get(name)?.to_str().ok(),
        }
    }
}
