//! The Secret that gives an application all it needs to connect.

use k8s_openapi::api::core::v1::Secret;

use super::secrets::{entry, secret};
use super::services::scheme_and_port;
use crate::Settings;
use crate::crd::{ConnectionSecret, TableAccountSpec};
use crate::owner::Owner;

pub const ACCOUNT_KEY: &str = "accountKey";
const BINDING_TYPE: &str = "azure-table";

pub fn connection_secret(
    owner: &Owner,
    spec: &TableAccountSpec,
    settings: &Settings,
    account_key: &str,
    ca_certificate: &str,
) -> Secret {
    let (scheme, port) = scheme_and_port(&spec.tls);
    let host = owner.host(&owner.store_service(), &settings.cluster_domain);
    let secondary_host = owner.host(&owner.secondary_service(), &settings.cluster_domain);
    // No path, which the .NET SDK would mangle.
    let endpoint = format!("{scheme}://{host}");
    // Given no secondary endpoint, the Python SDK would look for one at Azure. It takes the value
    // for a host name, so a scheme would send it to the host "https".
    let connection_string = format!(
        "DefaultEndpointsProtocol={scheme};AccountName={};AccountKey={account_key};\
         TableEndpoint={endpoint};TableSecondaryEndpoint={secondary_host}",
        spec.account_name
    );
    // For programs whose one setting replaces the public roots instead of adding to them.
    let bundle = format!("{}\n{}", ca_certificate.trim_end(), settings.public_roots);
    let port = port.to_string();
    let entries = [
        ("connectionString", connection_string.as_str()),
        ("endpoint", &endpoint),
        ("accountName", &spec.account_name),
        (ACCOUNT_KEY, account_key),
        ("ca.crt", ca_certificate),
        ("ca-bundle.crt", &bundle),
        // The names that servicebinding.io gives to the same things.
        ("type", BINDING_TYPE),
        ("provider", "trestle"),
        ("uri", &endpoint),
        ("host", &host),
        ("port", &port),
        ("username", &spec.account_name),
        ("password", account_key),
    ];
    let kind = format!("servicebinding.io/{BINDING_TYPE}");
    let mut metadata = owner.owned(owner.connection_secret());
    let ConnectionSecret { mut labels, annotations } = spec.connection_secret.clone();
    labels.extend(metadata.labels.unwrap_or_default());
    metadata.labels = Some(labels);
    metadata.annotations = Some(annotations).filter(|annotations| !annotations.is_empty());
    secret(metadata, &kind, entries)
}

pub fn account_key_in(connection: &Secret) -> Option<&str> {
    entry(connection, ACCOUNT_KEY)
}
