//! Who may call `/v1`: whoever holds an account key.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use trestle_api::DEVELOPMENT_KEY;

use crate::account::Account;
use crate::listener::Connection;

pub fn check(
    account: &Account,
    connection: Connection<'_>,
    headers: &HeaderMap,
) -> Result<(), &'static str> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let (scheme, token) = header.and_then(|header| header.split_once(' ')).unwrap_or_default();
    if !scheme.eq_ignore_ascii_case("Bearer") {
        return Err("send the header `Authorization: Bearer <account key>`");
    }
    if !connection.tls && !connection.remote.ip().is_loopback() && token != DEVELOPMENT_KEY {
        return Err("an account key is taken only over TLS or on loopback");
    }
    let is_token = |key: &str| verify_slices_are_equal(key.as_bytes(), token.as_bytes()).is_ok();
    if account.keys().iter().any(|key| is_token(&key.text)) {
        Ok(())
    } else {
        Err("that is not a key of this account")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::account::AccountKey;

    #[test]
    fn a_secret_key_is_taken_only_where_it_cannot_have_been_overheard() {
        let keys = ["c2VjcmV0", DEVELOPMENT_KEY].map(|key| AccountKey::from_base64(key).unwrap());
        let account = Account::new("acme".into(), keys.into());
        let accepts = |remote: &str, tls, key: &str| {
            let connection = Connection { remote: remote.parse().unwrap(), tls, seat: None };
            let header = (AUTHORIZATION, format!("Bearer {key}").parse().unwrap());
            check(&account, connection, &HeaderMap::from_iter([header])).is_ok()
        };
        assert!(accepts("192.0.2.1:1", true, "c2VjcmV0"));
        assert!(accepts("127.0.0.1:1", false, "c2VjcmV0"));
        assert!(accepts("192.0.2.1:1", false, DEVELOPMENT_KEY));
        assert!(!accepts("192.0.2.1:1", false, "c2VjcmV0"));
        assert!(!accepts("127.0.0.1:1", true, "b3RoZXI="));
    }
}
