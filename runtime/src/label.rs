//! Names that a program gives to its launches, for profilers and debuggers to show.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::fmt;
use std::sync::Arc;

use crate::queue::{Destination, Route};
use crate::{Device, Queue};

/// A [`Queue`] that puts a label on what it is given, and passes that on to another. See
/// [`Queue::labelled`].
pub struct Labelled<'a> {
    inner: Route<'a>,
    label: Label,
}

#[derive(Clone)]
pub(crate) struct Label(Arc<CStr>);

impl Label {
    pub fn as_c_str(&self) -> &CStr {
        &self.0
    }

    pub fn text(&self) -> Cow<'_, str> {
        self.0.to_string_lossy()
    }
}

impl<'a> Labelled<'a> {
    pub(crate) fn new(inner: Route<'a>, label: &str) -> Self {
        let path = match inner.label {
            Some(outer) => format!("{}/{label}", outer.text()),
            None => label.into(),
        };
        // A driver takes a C string, which would end at a zero.
        let path = CString::new(path.replace('\0', "\\0")).expect("it has no zero");
        Self {
            inner,
            label: Label(path.into()),
        }
    }
}

impl Destination for Labelled<'_> {
    fn route(&self) -> Route<'_> {
        Route {
            label: Some(&self.label),
            ..self.inner
        }
    }
}

impl Queue for Labelled<'_> {
    fn device(&self) -> &Device {
        self.inner.device
    }
}

impl fmt::Debug for Labelled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Labelled")
            .field("label", &self.label.text())
            .field("device", self.inner.device)
            .finish()
    }
}
