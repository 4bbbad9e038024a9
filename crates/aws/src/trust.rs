//! The certificates that `AWS_CA_BUNDLE` names, which replace the system's as they do in the AWS CLI.
//!
//! The SDK panics on a certificate that it cannot parse and has no way to ask first, so each is checked here.

use std::collections::BTreeSet;
use std::{env, fs};

use aws_smithy_http_client::tls::{TlsContext, TrustStore};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::SetupError;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

// The tags of DER that a certificate's outline has.
const BOOLEAN: u8 = 0x01;
const INTEGER: u8 = 0x02;
const BITS: u8 = 0x03;
const OCTETS: u8 = 0x04;
const NAME: u8 = 0x06;
const SEQUENCE: u8 = 0x30;
const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;

pub(crate) fn from_environment() -> Result<TlsContext, SetupError> {
    let Some(path) = env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty()) else {
        return Ok(TlsContext::default());
    };
    let context = fs::read(&path).map_err(|error| error.to_string()).and_then(|bytes| {
        let pem = certificates(&String::from_utf8_lossy(&bytes))?;
        let store = TrustStore::empty().with_pem_certificate(pem);
        TlsContext::builder().with_trust_store(store).build().map_err(|error| error.to_string())
    });
    context.map_err(|problem| SetupError::CaBundle { path: path.into(), problem })
}

/// The file's certificates as PEM, without its comments and other blocks.
fn certificates(text: &str) -> Result<String, String> {
    let checked = |(index, block): (usize, &str)| {
        let body = block.split_once(END).map(|(body, _)| body.split_whitespace().collect::<String>());
        let is_sound = |body: &String| BASE64_STANDARD.decode(body).is_ok_and(|der| check_outline(&der).is_some());
        let body = body.filter(is_sound).ok_or_else(|| format!("its certificate number {} is damaged", index + 1));
        body.map(|body| format!("{BEGIN}\n{body}\n{END}\n"))
    };
    let pem: String = text.split(BEGIN).skip(1).enumerate().map(checked).collect::<Result<_, _>>()?;
    if pem.is_empty() { Err("it has no certificate in PEM form".into()) } else { Ok(pem) }
}

/// The tag and contents of each DER value in a row. A length must be in its shortest form.
fn values(mut der: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let mut found = Vec::new();
    while let [tag, rest @ ..] = der {
        let (length, rest) = match rest {
            [length @ 0..=0x7f, rest @ ..] | [0x81, length @ 0x80..=0xff, rest @ ..] => (u16::from(*length), rest),
            [0x82, high @ 1..=0xfe, low, rest @ ..] => (u16::from_be_bytes([*high, *low]), rest),
            _ => return None,
        };
        let (contents, rest) = rest.split_at_checked(length.into())?;
        found.push((*tag, contents));
        der = rest;
    }
    Some(found)
}

fn only(tag: u8, der: &[u8]) -> Option<&[u8]> {
    let [(found, contents)] = values(der)?[..] else { return None };
    (found == tag).then_some(contents)
}

/// Of X.509 version 1 or 3, as far as a TLS client reads a certificate that it is told to trust.
fn check_outline(der: &[u8]) -> Option<()> {
    let [(SEQUENCE, signed), (SEQUENCE, algorithm), (BITS, [0, ..])] = values(only(SEQUENCE, der)?)?[..] else {
        return None;
    };
    let fields = values(signed)?;
    let fields = match &fields[..] {
        [(VERSION, [INTEGER, 1, 2]), fields @ .., (EXTENSIONS, list)] => check_extensions(list).map(|()| fields)?,
        [(VERSION, [INTEGER, 1, 2]), fields @ ..] => fields,
        fields => fields,
    };
    let [(INTEGER, _), (SEQUENCE, repeated), (SEQUENCE, _), (SEQUENCE, _), (SEQUENCE, _), (SEQUENCE, _)] = fields
    else {
        return None;
    };
    (*repeated == algorithm).then_some(())
}

fn check_extensions(list: &[u8]) -> Option<()> {
    let mut names = BTreeSet::new();
    for (tag, extension) in values(only(SEQUENCE, list)?)? {
        let ([(NAME, name), (OCTETS, value)] | [(NAME, name), (BOOLEAN, [0 | 0xff]), (OCTETS, value)]) =
            values(extension)?[..]
        else {
            return None;
        };
        let is_readable = match name {
            // Alternative names, basic and name constraints, revocation lists, and extended key usage.
            [0x55, 0x1d, 17 | 19 | 30 | 31 | 37] => only(SEQUENCE, value).is_some(),
            // Certificate Transparency's timestamps.
            [0x2b, 6, 1, 4, 1, 0xd6, 0x79, 2, 4, 2] => only(OCTETS, value).is_some(),
            _ => true,
        };
        (tag == SEQUENCE && is_readable && names.insert(name)).then_some(())?;
    }
    Some(())
}
