//! Makes Open MPI forward our variables to ranks on other machines.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::Context;
use rocprof_guest::identity::inherited;

use super::environment::Variables;

/// Open MPI forwards only the variables that it is given by name. It rejects its variable list
/// together with the user's `-x`, but accepts a file of `-x` options, so the file is preferred.
pub fn export(variables: &mut Variables, file: &Path) -> anyhow::Result<()> {
    const LIST: &str = "OMPI_MCA_mca_base_env_list";
    const FILES: &str = "OMPI_MCA_mca_base_envar_file_prefix";
    let names = variables.names_for_other_machines();
    // The list of files is comma-separated, so it cannot hold a path with a comma.
    if inherited(LIST).is_some() || file.to_string_lossy().contains(',') {
        let separator = inherited(&format!("{LIST}_delimiter")).unwrap_or(";".into());
        let names: Vec<_> =
            inherited(LIST).into_iter().chain(names.into_iter().map(OsString::from)).collect();
        variables.set(LIST, names.join(&*separator));
        return Ok(());
    }
    let lines: String = names.iter().map(|name| format!("-x {name}\n")).collect();
    fs::write(file, lines).with_context(|| format!("cannot write {}", file.display()))?;
    let files: Vec<_> = inherited(FILES).into_iter().chain([file.into()]).collect();
    variables.set(FILES, files.join(",".as_ref()));
    Ok(())
}
