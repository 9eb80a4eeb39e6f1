//! `rpl_rc.xml`, which holds a user's or a site's defaults.

use std::path::{Path, PathBuf};

use crate::Problem;
use crate::xml::{self, Attribute};

/// The first `rpl_rc.xml` in `folders`. Later ones are not read at all.
pub fn find<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Option<PathBuf> {
    folders.into_iter().map(|folder| folder.join("rpl_rc.xml")).find(|path| path.is_file())
}

/// The attributes of the file's `<defaults>` elements, in file order.
pub fn read(path: &Path) -> Result<Vec<Attribute>, Problem> {
    let elements = xml::read(path)?;
    let mut attributes = Vec::new();
    for element in xml::descendants(&elements) {
        if element.tag == "defaults" {
            attributes.extend_from_slice(&element.attributes);
        } else if element.attributes.iter().any(|attribute| !xml::is_preamble(&attribute.name)) {
            return Err(element.place.problem("expected <defaults ...>"));
        }
    }
    Ok(attributes)
}
