// A library that runs the host's remaining commands while it is being loaded.
extern "C" void run_commands();

__attribute__((constructor)) static void on_load() { run_commands(); }
