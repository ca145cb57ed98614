//! The large mail services: a name, messages a second, and their domains. None of them publishes
//! a rate, so these are cautious starting points.

pub(super) const PRESETS: &[(&str, f64, &str)] = &[
    ("gmail", 50.0, "gmail.com googlemail.com"),
    ("icloud", 20.0, "icloud.com me.com mac.com"),
    (
        "outlook",
        30.0,
        "outlook.com outlook.jp outlook.de outlook.fr hotmail.com hotmail.co.jp hotmail.co.uk hotmail.de \
         hotmail.es hotmail.fr hotmail.it live.com live.jp live.co.uk live.fr msn.com",
    ),
    ("docomo", 10.0, "docomo.ne.jp"),
    ("au", 10.0, "au.com ezweb.ne.jp uqmobile.jp"),
    (
        "softbank",
        10.0,
        "softbank.ne.jp i.softbank.jp ymobile.ne.jp d.vodafone.ne.jp h.vodafone.ne.jp t.vodafone.ne.jp \
         c.vodafone.ne.jp k.vodafone.ne.jp r.vodafone.ne.jp n.vodafone.ne.jp s.vodafone.ne.jp q.vodafone.ne.jp",
    ),
];
