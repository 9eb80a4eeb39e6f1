// The source of the libraries that `rocprof-rs run` must find and load, and that do nothing here.
