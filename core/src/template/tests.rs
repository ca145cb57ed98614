use std::cell::Cell;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn compile(template: Value) -> Checked<Arc<Compiled>> {
    serde_json::from_value::<Template>(template).unwrap().compile().map(Arc::new)
}

fn render(
    template: Value,
    layout: Option<Value>,
    channel: Channel,
    locale: &str,
    data: Value,
) -> Checked<Rendered> {
    let stencil = Stencil { template: compile(template)?, layout: layout.map(compile).transpose()? };
    let content = serde_json::from_str(&json!({"data": data, "priority": "low"}).to_string()).unwrap();
    let user = serde_json::from_value(json!({"id": "a", "locale": locale})).unwrap();
    stencil.render(channel, &Facts::new(&content).scope(&user, &Cell::new(0)))
}

#[test]
fn the_language_comes_before_the_channel_and_is_never_mixed() {
    let template = json!({"title": "T", "body": "default", "html": "H", "variants": [
        {"channel": "sms", "body": "sms"},
        {"locale": "ja", "title": "題", "body": "ja"},
        {"locale": "JA_jp", "channel": "email", "body": "ja-JP email"},
    ]});
    for (channel, locale, expected) in [
        (Channel::Email, "ja-JP", ["題", "ja-JP email", ""]),
        (Channel::Sms, "ja-JP", ["題", "ja", ""]),
        (Channel::Sms, "jam", ["T", "sms", ""]),
        (Channel::Email, "fr", ["T", "default", "H"]),
    ] {
        let it = render(template.clone(), None, channel, locale, json!({})).unwrap();
        assert_eq!([it.title.unwrap(), it.body, it.html.unwrap_or_default()], expected);
    }
}

#[test]
fn escaping_follows_the_field_and_happens_once() {
    let template = json!({"title": "{{ data.v }}", "body": "{{ data.v }}", "html": "<p>{{ data.v }}</p>", "url": "https://example.com/?q={{ data.v }}"});
    let it = render(
        template,
        Some(json!({"html": "<main>{{ content }}</main>"})),
        Channel::Email,
        "en",
        json!({"v": "a <b> &\nc"}),
    )
    .unwrap();
    assert_eq!([it.title.unwrap(), it.body], ["a <b> & c", "a <b> &\nc"]);
    assert_eq!(
        [it.html.unwrap(), it.url.unwrap()],
        ["<main><p>a &lt;b&gt; &amp;<br>\nc</p></main>", "https://example.com/?q=a%20%3Cb%3E%20%26%0Ac"]
    );
    let link = |url| {
        render(json!({"body": "x", "url": "{{ data.url }}"}), None, Channel::Sms, "en", json!({ "url": url }))
            .map(|it| it.url)
    };
    assert_eq!(link("https://example.com/?a=1").unwrap().unwrap(), "https://example.com/?a=1");
    assert!(link("javascript:alert(1)").is_err());
}

#[test]
fn each_fault_is_named() {
    for (body, field, words) in [
        ("ok\n  {% if %}", "body", "line 2, column 9"),
        ("Hi {{ user.name }}", "template", "`user.name`"),
        ("{{ data.order.id }}", "data", "`data.order"),
        ("{{ data.missing | upper }}", "data", "`data.missing`"),
        ("{{ 'no. ' ~ data.missing }}", "data", "`data.missing`"),
        ("{{ data.null }}", "data", "`data.null`"),
        ("{{ 'Hi ' ~ data.null }}", "data", "`data.null`"),
        ("{{ data.missing | e }}", "template", "missing value"),
        ("{{ data.missing | urlencode }}", "template", "missing value"),
        ("{{ [data.missing, 1] | join(',') }}", "template", "missing"),
        ("{{ [data] | join(attribute='a.b') }}", "template", "missing"),
        ("{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}", "template", "steps"),
        ("{% for a in [1] %}{{ loop . cycle ( ) }}{% endfor %}", "body", "written out"),
        ("{% for a in [1] %}{{ loop.cycle(*[]) }}{% endfor %}", "body", "written out"),
        ("{{ 'x' * 70000 }}", "template", "65536 bytes"),
        ("{% if data.missing %}x{% endif %}", "template", "empty body"),
    ] {
        let fault =
            render(json!({ "body": body }), None, Channel::Sms, "en", json!({"null": null})).unwrap_err();
        assert!(fault.field == field && fault.problem.contains(words), "{body}: {fault}");
    }
    let optional = json!({"body": "{{ user.name | default('you') }}{{ '!' if data.urgent }}"});
    assert_eq!(render(optional, None, Channel::Sms, "en", json!({})).unwrap().body, "you");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_value_becomes_markup_or_a_template(value in "x[<>&\"'{}%a-z ]{0,30}") {
        let it = render(json!({"body": "{{ data.v }}", "html": "{{ data.v }}"}), None, Channel::Email, "en", json!({ "v": value })).unwrap();
        let html = it.html.unwrap();
        prop_assert!(!html.contains(['<', '>', '"', '\'']));
        prop_assert_eq!([&*it.body, &html_escape::decode_html_entities(&html)], [&value; 2]);
    }
}
