//! Everything but the real API server, which the black-box cases have.

mod kubeconfigs;
mod requests;
mod slices;
