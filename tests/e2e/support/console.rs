//! The console in a tab, used by its labels as an operator would.

use std::ops::Deref;

use serde_json::json;

use super::browser::visible;
use super::{Browser, Tab, World};

pub(crate) const PASSWORD: &str = "correct horse battery";
/// A modal dialog makes everything behind it inert.
const FRONT: &str = "([...document.querySelectorAll('dialog[open]')].at(-1) ?? document)";

pub(crate) struct Console<'a>(Tab<'a>);

impl<'a> Deref for Console<'a> {
    type Target = Tab<'a>;

    fn deref(&self) -> &Tab<'a> {
        &self.0
    }
}

impl<'a> Console<'a> {
    /// Signs in by the link that the first start printed, as the admin `root`, and chooses the world's app.
    pub(crate) async fn start(browser: &'a Browser, world: &World) -> Self {
        let console = Self(browser.tab().await);
        console.resize(1280).await;
        console.go(&world.first_link()).await;
        console.fill(&[("name", "root"), ("password", PASSWORD), ("repeated", PASSWORD)]).await;
        console.choose("Create the account").await;
        console.is_at("Get started").await;
        let app = console
            .eval("[...document.querySelector('#app').options].find(it => it.text === 'test').value")
            .await;
        console.fill(&[("app", app.as_str().unwrap())]).await;
        console.says("main", "the app “test”").await;
        console
    }

    pub(crate) async fn resize(&self, width: u32) {
        let size = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size).await;
    }

    /// Opens `#/PLACE`, and waits until it is drawn.
    pub(crate) async fn visit(&self, place: &str) {
        let hash = json!(format!("#/{place}"));
        self.eval(&format!(
            "new Promise(done => {{
                addEventListener('hashchange', () => done(), {{once: true}});
                if (location.hash === {hash}) dispatchEvent(new Event('hashchange')); else location.hash = {hash};
            }})"
        ))
        .await;
        self.settles().await;
    }

    pub(crate) async fn is_at(&self, heading: &str) {
        self.shows("h1", &[heading]).await;
        self.settles().await;
    }

    /// Clicks the button, link or option with that name. The page's own come before the menu's.
    pub(crate) async fn choose(&self, name: &str) {
        self.settles().await;
        let controls = format!("[...{FRONT}.querySelectorAll('button, a, summary, label')]");
        let is_it = format!("it.checkVisibility() && (it.ariaLabel ?? it.textContent) === {}", json!(name));
        self.click_on(&format!("{controls}.findLast(it => {is_it})")).await;
    }

    /// Sets the last visible control of each name, which in a list of entries is the newest's.
    pub(crate) async fn fill(&self, values: &[(&str, &str)]) {
        for (name, value) in values {
            let (controls, value) = (format!("[...{FRONT}.querySelectorAll('[name={name}]')]"), json!(value));
            let script = format!(
                "{{
                    const control = {controls}.findLast(it => it.checkVisibility());
                    control.value = {value};
                    for (const kind of ['input', 'change']) control.dispatchEvent(new Event(kind, {{bubbles: true}}));
                    control.value
                }}"
            );
            self.expect(&script, value).await;
        }
    }

    /// Presses the front dialog's button, and waits until the server has agreed and the dialog is gone.
    pub(crate) async fn submit(&self, verb: &str) {
        self.expect(&format!("{FRONT}.dataset.submitted = 'yes'"), "yes").await;
        self.choose(verb).await;
        let refusals =
            "[...it.querySelectorAll('.field-error, [role=alert]')].map(it => it.textContent).join('')";
        self.expect(&format!("{}.map(it => {refusals})", visible("[data-submitted]")), json!([])).await;
        self.settles().await;
    }

    /// Opens a dialog, fills it in and submits it.
    pub(crate) async fn answer(&self, opener: &str, values: &[(&str, &str)], verb: &str) {
        self.choose(opener).await;
        self.expect(&format!("{FRONT} !== document"), true).await;
        self.fill(values).await;
        self.submit(verb).await;
    }

    /// Reads the first secret of the dialog that shows it, and closes that.
    pub(crate) async fn take_secret(&self) -> String {
        let secret = self.text("dialog .copyable pre").await;
        self.submit("Done").await;
        secret
    }

    /// Waits for a visible element that matches, and gives the first one's text.
    pub(crate) async fn text(&self, selector: &str) -> String {
        self.expect(&format!("{}.length > 0", visible(selector)), true).await;
        self.eval(&format!("{}[0].textContent", visible(selector))).await.as_str().unwrap().into()
    }

    /// Waits until the visible elements that match hold these words.
    pub(crate) async fn says(&self, selector: &str, words: &str) {
        let all = format!("{}.map(it => it.textContent).join('|')", visible(selector));
        self.expect(&format!("(all => all.includes({0}) ? {0} : all)({all})", json!(words)), words).await;
    }

    /// Waits until the field is marked as wrong, with these words beside it.
    pub(crate) async fn blames(&self, name: &str, words: &str) {
        self.says(&format!("[name={name}][aria-invalid] ~ .field-error"), words).await;
    }

    /// Waits until the mail in the sandboxed frame holds these words.
    pub(crate) async fn mail_says(&self, words: &str) {
        let text = "document.querySelector('iframe').contentDocument.body.textContent";
        self.expect(&format!("(all => all.includes({0}) ? {0} : all)({text})", json!(words)), words).await;
    }

    pub(crate) async fn search(&self, text: &str) {
        self.click("#search").await;
        self.call("Input.insertText", json!({ "text": text })).await;
        self.press("Enter").await;
    }

    async fn settles(&self) {
        self.shows_count("main[aria-busy=true]", 0).await;
    }
}
