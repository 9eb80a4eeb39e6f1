//! Makes Open MPI forward our variables to ranks on other machines.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::Context;
use rocprof_guest::identity::inherited;

use super::environment::Variables;

/// Open MPI starts ranks on other machines with none of our variables unless it is given their
/// names. It refuses to mix `-x` with its list, but takes a file beside `-x`.
pub fn export(variables: &mut Variables, file: &Path) -> anyhow::Result<()> {
    const LIST: &str = "OMPI_MCA_mca_base_env_list";
    const FILES: &str = "OMPI_MCA_mca_base_envar_file_prefix";
    let names = variables.names_for_other_machines();
    // A comma would cut the file's path in two.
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
