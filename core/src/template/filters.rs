//! The filters that would turn a missing value into a blank, made to refuse it.

use minijinja::value::{Kwargs, StringInput};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, Value, filters};

pub(super) fn add(environment: &mut Environment<'static>) {
    for name in ["e", "escape"] {
        environment
            .add_filter(name, |state: &mut State, value: &Value| filters::escape(state, present(value)?));
    }
    environment.add_filter("urlencode", urlencode);
    environment.add_filter("join", join);
}

fn present(value: &Value) -> Result<&Value, Error> {
    if value.is_undefined() || value.is_none() {
        Err(Error::new(ErrorKind::UndefinedError, "this filter was given a missing value"))
    } else {
        Ok(value)
    }
}

/// A URL field encodes what it prints, and must not do so again.
fn urlencode(state: &mut State, value: &Value) -> Result<Value, Error> {
    let encoded = filters::urlencode(present(value)?)?;
    Ok(if matches!(state.auto_escape(), AutoEscape::Custom(_)) {
        Value::from_safe_string(encoded)
    } else {
        encoded.into()
    })
}

fn join(
    state: &mut State,
    list: &Value,
    joiner: Option<StringInput>,
    attribute: Option<&str>,
    named: Kwargs,
) -> Result<Value, Error> {
    let path = attribute.or(named.get("attribute")?);
    for item in present(list)?.try_iter()? {
        let mut steps = path.iter().flat_map(|path| path.split('.'));
        let index = |step: &str| step.parse::<usize>().map_or_else(|_| Value::from(step), Value::from);
        present(&steps.try_fold(item, |item, step| item.get_item(&index(step)))?)?;
    }
    filters::join(state, list, joiner, attribute, named)
}
