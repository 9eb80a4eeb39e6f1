//! What the tests and the benchmark of `rocprof-rs att` decode.
