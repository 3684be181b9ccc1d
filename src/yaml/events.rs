//! A safe iterator over the events of libyaml, the parser inside `serde_yaml`.
//!
//! `serde_yaml` hides tags and anchors, and parses a whole document before it applies any limit. Using its own parser
//! guarantees that the checks on these events see the same document that is deserialized afterwards.

#![expect(unsafe_code, reason = "libyaml-rs has only a C-style interface")]

use std::{ffi::CStr, marker::PhantomData, mem::MaybeUninit};

use libyaml_rs as sys;

/// The start of a node, an alias, or the end of a collection.
pub struct Event {
    pub kind: EventKind,
    /// The line on which the event starts, from 1.
    pub line: usize,
    /// The anchor that a node defines, or that an alias refers to.
    pub anchor: Option<String>,
    pub tag: Option<String>,
}

pub enum EventKind {
    Scalar {
        byte_count: u64,
    },
    Alias,
    CollectionStart,
    CollectionEnd,
    /// The start or end of a document or of the stream.
    Other,
}

/// Yields the events of a text, and stops at its end or at the first syntax error.
pub struct Events<'text> {
    /// Boxed because the parser stores its own address.
    parser: Box<MaybeUninit<sys::yaml_parser_t>>,
    text: PhantomData<&'text str>,
}

impl<'text> Events<'text> {
    pub fn new(text: &'text str) -> Self {
        let mut parser = Box::new_uninit();
        // SAFETY: `yaml_parser_initialize` initializes the whole parser, which the box never moves. The lifetime
        // `'text` keeps the input alive as long as the parser.
        unsafe {
            let pointer = parser.as_mut_ptr();
            assert!(sys::yaml_parser_initialize(pointer).ok, "cannot allocate a YAML parser");
            sys::yaml_parser_set_encoding(pointer, sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(pointer, text.as_ptr(), text.len() as u64);
        }
        Self { parser, text: PhantomData }
    }
}

impl Iterator for Events<'_> {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let mut raw_event = MaybeUninit::uninit();
        // SAFETY: The parser is initialized. On success `yaml_parser_parse` initializes the event, with the type
        // `YAML_NO_EVENT` after the end or an error. The event is deleted once, after its strings are copied.
        unsafe {
            if sys::yaml_parser_parse(self.parser.as_mut_ptr(), raw_event.as_mut_ptr()).fail {
                return None;
            }
            let event = convert_event(raw_event.assume_init_ref());
            sys::yaml_event_delete(raw_event.as_mut_ptr());
            event
        }
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: The parser is initialized, and is not used afterwards.
        unsafe { sys::yaml_parser_delete(self.parser.as_mut_ptr()) }
    }
}

/// Copies `event` into owned data.
///
/// # Safety
///
/// `event` must come from `yaml_parser_parse` and must not have been deleted.
unsafe fn convert_event(event: &sys::yaml_event_t) -> Option<Event> {
    let null = std::ptr::null_mut();
    // SAFETY: `type_` selects the field of the union that is read. Anchors and tags are null or NUL-terminated.
    unsafe {
        let data = &event.data;
        let (kind, anchor, tag) = match event.type_ {
            sys::YAML_NO_EVENT => return None,
            sys::YAML_ALIAS_EVENT => (EventKind::Alias, data.alias.anchor, null),
            sys::YAML_SCALAR_EVENT => {
                (EventKind::Scalar { byte_count: data.scalar.length }, data.scalar.anchor, data.scalar.tag)
            }
            sys::YAML_SEQUENCE_START_EVENT => {
                (EventKind::CollectionStart, data.sequence_start.anchor, data.sequence_start.tag)
            }
            sys::YAML_MAPPING_START_EVENT => {
                (EventKind::CollectionStart, data.mapping_start.anchor, data.mapping_start.tag)
            }
            sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => (EventKind::CollectionEnd, null, null),
            _ => (EventKind::Other, null, null),
        };
        let [anchor, tag] = [anchor, tag]
            .map(|pointer| (!pointer.is_null()).then(|| CStr::from_ptr(pointer.cast()).to_string_lossy().into_owned()));
        Some(Event { kind, line: event.start_mark.line as usize + 1, anchor, tag })
    }
}
