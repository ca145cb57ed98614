//! How an app's mail fares at each recipient domain.

use axum::Json;
use axum::extract::State;
use noroshi_core::input::Invalid;
use noroshi_core::mail_rates::{DAYS_KEPT, MailCounts};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::auth::CanRead;
use crate::page::{Filtered, Page, Paging};
use crate::{Api, Reply};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Period {
    /// UTC days, today included.
    #[param(minimum = 1, maximum = 90, default = 7)]
    days: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct MailDomain {
    domain: String,
    #[serde(flatten)]
    counts: MailCounts,
    /// From 0 to 1.
    bounce_rate: f64,
    complaint_rate: f64,
}

/// List bounce and complaint rates by domain
#[utoipa::path(
    get, path = "/v1/email/domains", tag = "providers", params(Period, Paging),
    responses((status = 200, description = "A page", body = Page<MailDomain>)),
)]
pub(crate) async fn list_mail_domains(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Filtered(period, paging): Filtered<Period>,
) -> Reply<Json<Page<MailDomain>>> {
    let days = Some(period.days.unwrap_or(7)).filter(|days| (1..=DAYS_KEPT).contains(days));
    let days = days.ok_or_else(|| Invalid::new("days", format!("must be from 1 to {DAYS_KEPT}")))?;
    let domains = api.store.mail_counts(app, days, paging.after(String::new())?, paging.to_fetch()).await?;
    Ok(Json(paging.page(domains.into_iter().map(|(domain, counts)| {
        (
            domain.clone(),
            MailDomain {
                domain,
                counts,
                bounce_rate: counts.bounce_rate(),
                complaint_rate: counts.complaint_rate(),
            },
        )
    }))))
}
