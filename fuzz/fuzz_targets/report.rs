//! What comes back: providers' receipts, and frames in both directions.

#![no_main]

use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::hmac;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use noroshi_core::receipt::vonage::Proof;
use noroshi_core::receipt::{Receiver, Request};
use noroshi_core::time::Moment;
use noroshi_protocol::{ClientFrame, ServerFrame};

const URL: &str = "https://example.com/r";
static PAIR: LazyLock<EcdsaKeyPair> =
    LazyLock::new(|| EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap());

// Each is signed, or nothing behind the check would be reached.
libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (ClientFrame::decode(text), ServerFrame::decode(text));

    let read = |receiver: Receiver, query: &str, body: &str, signature: &[u8]| {
        let signature = BASE64_STANDARD.encode(signature);
        let header = |name: &str| Some(if name.ends_with("timestamp") { "1800000000" } else { &*signature });
        let request = Request { query: Some(query), header: &header, body: body.as_bytes() };
        let _ = receiver.read(&request, Moment(1_800_000_000_000));
    };
    let (secret, causes) = (|| "k".to_owned().into(), Default::default);
    let sign = |signed: String| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, b"k"), signed.as_bytes())
    };
    read(Receiver::Vonage(Proof::InUrl(secret())), "secret=k", text, b"");

    let query = "noroshi_delivery=dlv_0000000000000001";
    let fields = std::collections::BTreeSet::from_iter(form_urlencoded::parse(text.as_bytes()));
    let signed = fields.iter().fold(format!("{URL}?{query}"), |all, (name, value)| all + name + value);
    read(Receiver::Twilio { url: URL.into(), auth_token: secret() }, query, text, sign(signed).as_ref());

    if text.starts_with('[') {
        let form =
            form_urlencoded::Serializer::new(String::new()).append_pair("mandrill_events", text).finish();
        let mailchimp = Receiver::Mailchimp { url: URL.into(), key: secret(), causes: causes() };
        read(mailchimp, "", &form, sign(format!("{URL}mandrill_events{text}")).as_ref());
        let signature =
            PAIR.sign(&aws_lc_rs::rand::SystemRandom::new(), format!("1800000000{text}").as_bytes()).unwrap();
        let public_key = PAIR.public_key().as_der().unwrap().as_ref().to_vec();
        read(Receiver::SendGrid { public_key, causes: causes() }, "", text, signature.as_ref());
    }
});
