//! Tests of the registry and its entries. The `verifier` tests check their results, and the `simulator` tests their
//! times.

mod catalogue;
mod choices;
mod docs;
mod timing;
