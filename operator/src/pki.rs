//! Certificate authorities and their leaves. Only leaves change their keys, so clients keep one CA
//! for years.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::ops::Range;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use time::OffsetDateTime;
use trestle_api::peer::TLS_NAME;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;
use x509_parser::pem::{Pem, parse_x509_pem};

const AUTHORITY_LIFETIME: SignedDuration = days(3653);
/// Also how long applications have to take up the renewed certificate.
const RENEW_AUTHORITY_BEFORE_EXPIRY: SignedDuration = days(365);
const LEAF_LIFETIME: SignedDuration = days(90);
/// Also how long the operator may be away before a leaf can expire.
const RENEW_BEFORE_EXPIRY: SignedDuration = days(30);
/// A client whose clock is behind must still accept a new certificate.
const BACKDATE: SignedDuration = SignedDuration::from_hours(1);

const fn days(days: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * days)
}

/// A certificate and its private key, in PEM. Not `Debug`, so that no log can hold the key.
#[derive(Clone)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

/// Whom a leaf is for.
pub struct Subject {
    names: BTreeSet<String>,
    purposes: Vec<ExtendedKeyUsagePurpose>,
}

impl Subject {
    /// A server known by these DNS names and IP addresses.
    pub fn server(names: impl IntoIterator<Item = String>) -> Self {
        // An address has many spellings, and a certificate keeps none of them.
        let canonical = |name: String| name.parse::<IpAddr>().map_or(name, |ip| ip.to_string());
        Self {
            names: names.into_iter().map(canonical).collect(),
            purposes: vec![ExtendedKeyUsagePurpose::ServerAuth],
        }
    }

    /// Either end of a peer connection.
    pub fn peer() -> Self {
        let mut subject = Self::server([TLS_NAME.into()]);
        subject.purposes.push(ExtendedKeyUsagePurpose::ClientAuth);
        subject
    }
}

pub struct Authority {
    certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    /// Makes the identity of a new authority.
    pub fn generate(name: &str, now: Timestamp) -> Result<Identity, rcgen::Error> {
        Self::certify(name, &KeyPair::generate()?, now)
    }

    /// A new certificate, if the one made under `name` is near its end. It has the same name and
    /// key, so whoever trusts either certificate trusts the leaves of both.
    pub fn renewal(&self, name: &str, now: Timestamp) -> Result<Option<Identity>, rcgen::Error> {
        let is_due = |own: X509Certificate| {
            let left = own.validity().not_after.timestamp() - now.as_second();
            left < RENEW_AUTHORITY_BEFORE_EXPIRY.as_secs()
                && own.subject().to_string() == format!("CN={name}")
        };
        let is_due = pem(&self.certificate).is_some_and(|own| own.parse_x509().is_ok_and(is_due));
        is_due.then(|| Self::certify(name, self.issuer.key(), now)).transpose()
    }

    fn certify(name: &str, key: &KeyPair, now: Timestamp) -> Result<Identity, rcgen::Error> {
        let mut params = params(name, Vec::new(), now, AUTHORITY_LIFETIME)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Identity { certificate: params.self_signed(key)?.pem(), key: key.serialize_pem() })
    }

    pub fn load(identity: Identity) -> Result<Self, rcgen::Error> {
        let key = KeyPair::from_pem(&identity.key)?;
        let issuer = Issuer::from_ca_cert_pem(&identity.certificate, key)?;
        Ok(Self { certificate: identity.certificate, issuer })
    }

    pub fn certificate(&self) -> &str {
        &self.certificate
    }

    pub fn issue(&self, subject: &Subject, now: Timestamp) -> Result<Identity, rcgen::Error> {
        let names = subject.names.iter().cloned().collect();
        let mut params = params("Trestle replica", names, now, LEAF_LIFETIME)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages.clone_from(&subject.purposes);
        // Python 3.13 verifies strictly, and refuses a leaf without it.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer)?.pem();
        Ok(Identity { certificate, key: key.serialize_pem() })
    }

    /// Whether `leaf` is this authority's, for exactly `subject`, and not yet due for renewal.
    pub fn is_current(&self, leaf: &Identity, subject: &Subject, now: Timestamp) -> bool {
        let check = || {
            let (own, theirs) = (pem(&self.certificate)?, pem(&leaf.certificate)?);
            let (own, certificate) = (own.parse_x509().ok()?, theirs.parse_x509().ok()?);
            certificate.verify_signature(Some(own.public_key())).ok()?;
            let key = KeyPair::from_pem(&leaf.key).ok()?;
            let validity = certificate.validity();
            let renewal = validity.not_after.timestamp() - RENEW_BEFORE_EXPIRY.as_secs();
            Some(
                (validity.not_before.timestamp()..renewal).contains(&now.as_second())
                    && names_in(&certificate)? == subject.names
                    && key.public_key_raw() == &*certificate.public_key().subject_public_key.data,
            )
        };
        check().unwrap_or(false)
    }
}

/// Why applications that call `host` would refuse the first certificate in `chain`, whoever signed it.
pub fn flaw_in(chain: &str, host: &str, now: Timestamp) -> Option<String> {
    let verify_name = || {
        let certificate = CertificateDer::from(pem(chain)?.contents);
        let parsed = ParsedCertificate::try_from(&certificate).ok()?;
        verify_server_name(&parsed, &ServerName::try_from(host).ok()?).ok()
    };
    if !is_in_date(chain, now) {
        return Some("has expired, or is not valid yet".into());
    }
    verify_name().is_none().then(|| format!("does not name {host}"))
}

pub fn is_in_date(chain: &str, now: Timestamp) -> bool {
    validity_of(chain).is_some_and(|seconds| seconds.contains(&now.as_second()))
}

/// That of the first certificate, in seconds since 1970.
pub fn validity_of(chain: &str) -> Option<Range<i64>> {
    let validity = pem(chain)?.parse_x509().ok()?.validity().clone();
    Some(validity.not_before.timestamp()..validity.not_after.timestamp())
}

fn params(
    common_name: &str,
    names: Vec<String>,
    now: Timestamp,
    lifetime: SignedDuration,
) -> Result<CertificateParams, rcgen::Error> {
    let after = |offset: SignedDuration| {
        OffsetDateTime::from_unix_timestamp(now.as_second() + offset.as_secs())
            .map_err(|_| rcgen::Error::Time)
    };
    let mut params = CertificateParams::new(names)?;
    params.not_before = after(-BACKDATE)?;
    params.not_after = after(lifetime)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}

fn pem(text: &str) -> Option<Pem> {
    parse_x509_pem(text.as_bytes()).ok().map(|(_, pem)| pem)
}

fn names_in(certificate: &X509Certificate) -> Option<BTreeSet<String>> {
    let names = &certificate.subject_alternative_name().ok()??.value.general_names;
    let spell = |name: &GeneralName| match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(&[a, b, c, d]) => Some(IpAddr::from([a, b, c, d]).to_string()),
        GeneralName::IPAddress(v6) => Some(IpAddr::from(*v6.first_chunk::<16>()?).to_string()),
        _ => None,
    };
    names.iter().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{NOW, authority};

    fn server(names: &[&str]) -> Subject {
        Subject::server(names.iter().map(ToString::to_string))
    }

    #[test]
    fn a_leaf_is_renewed_after_sixty_of_its_ninety_days() {
        let (authority, subject) = (authority(), Subject::peer());
        let leaf = authority.issue(&subject, NOW).unwrap();
        assert!(authority.is_current(&leaf, &subject, NOW));
        assert!(authority.is_current(&leaf, &subject, NOW + days(59)));
        assert!(!authority.is_current(&leaf, &subject, NOW + days(60)));
    }

    #[test]
    fn an_authority_is_renewed_in_its_last_year_and_both_vouch_for_the_leaves_of_either() {
        let (old, subject, late) = (authority(), Subject::peer(), NOW + days(3300));
        assert!(old.renewal("test CA", NOW + days(3280)).unwrap().is_none());
        assert!(old.renewal("someone else's", late).unwrap().is_none());
        let new = Authority::load(old.renewal("test CA", late).unwrap().unwrap()).unwrap();
        assert!(new.renewal("test CA", late).unwrap().is_none());
        assert!(old.is_current(&new.issue(&subject, late).unwrap(), &subject, late));
        assert!(new.is_current(&old.issue(&subject, late).unwrap(), &subject, late));
    }

    #[test]
    fn a_leaf_issued_by_a_clock_that_ran_ahead_is_replaced() {
        let (authority, subject) = (authority(), Subject::peer());
        let leaf = authority.issue(&subject, NOW + days(1)).unwrap();
        assert!(!authority.is_current(&leaf, &subject, NOW));
    }

    #[test]
    fn a_leaf_lasts_while_its_names_stay_the_same() {
        let authority = authority();
        let leaf = authority.issue(&server(&["a.example", "127.0.0.1", "0::01"]), NOW).unwrap();
        let fits = |names| authority.is_current(&leaf, &server(names), NOW);
        assert!(fits(&["a.example", "127.0.0.1", "0::01"]));
        assert!(fits(&["::1", "127.0.0.1", "a.example", "a.example"]));
        assert!(!fits(&["a.example", "127.0.0.1"]));
        assert!(!fits(&["a.example", "127.0.0.1", "::1", "b.example"]));
    }

    #[test]
    fn a_leaf_of_another_authority_of_the_same_name_is_replaced() {
        let leaf = authority().issue(&Subject::peer(), NOW).unwrap();
        assert!(!authority().is_current(&leaf, &Subject::peer(), NOW));
    }

    #[test]
    fn a_damaged_leaf_is_replaced() {
        let (authority, subject) = (authority(), Subject::peer());
        let [leaf, other] = [(); 2].map(|()| authority.issue(&subject, NOW).unwrap());
        for damaged in [
            Identity { certificate: "not PEM".into(), ..leaf.clone() },
            Identity { key: String::new(), ..leaf.clone() },
            Identity { key: other.key, ..leaf },
        ] {
            assert!(!authority.is_current(&damaged, &subject, NOW));
        }
    }

    #[test]
    fn a_certificate_is_fit_to_serve_only_in_its_time_and_under_its_names() {
        let leaf = authority().issue(&server(&["a.example", "*.shop.example"]), NOW).unwrap();
        let flaw = |host, now| flaw_in(&leaf.certificate, host, now).unwrap_or_default();
        assert_eq!([flaw("a.example", NOW), flaw("orders.shop.example", NOW)], ["", ""]);
        assert_eq!(flaw("b.example", NOW), "does not name b.example");
        for outside in [NOW - days(1), NOW + days(90)] {
            assert_eq!(flaw("a.example", outside), "has expired, or is not valid yet");
        }
    }
}
