# A script: describes the licences of what is linked into CRATES, each of which is a package and its
# cargo options. It runs in the workspace, with CARGO and CARGO_OPTIONS. It writes the notices into the
# folder OUTPUT, one SPDX expression into LICENCE_FILE, and Debian's format into COPYRIGHT_FILE.
cmake_minimum_required(VERSION 3.18)
include("${CMAKE_CURRENT_LIST_DIR}/DebianCopyright.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Spdx.cmake")

function(run output)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE text ERROR_VARIABLE errors RESULT_VARIABLE result
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT result EQUAL 0)
    message(FATAL_ERROR "${ARGN}: ${result}\n${errors}")
  endif()
  set(${output} "${text}" PARENT_SCOPE)
endfunction()

# Each package is queried alone, as it is built. Macros and build scripts are not linked in.
set(linked "")
foreach(crate IN LISTS CRATES)
  separate_arguments(crate)
  run(tree "${CARGO}" tree ${CARGO_OPTIONS} --package ${crate} --edges normal,no-proc-macro --prefix
      none --color never --format "<{p}|{l}|{r}>")
  # The pattern leaves out our own crates, which have a path after their version.
  string(REGEX MATCHALL "<[^ ]+ v[^ |]+\\|[^>]*>" found "${tree}")
  list(APPEND linked ${found})
endforeach()
list(REMOVE_DUPLICATES linked)
list(SORT linked)

run(version "${CARGO}" --version --verbose)
string(REGEX MATCH "host: ([^\n]+)" _ "${version}")
run(metadata "${CARGO}" metadata ${CARGO_OPTIONS} --format-version 1 --all-features
    --filter-platform ${CMAKE_MATCH_1})

set(index "")
set(texts "")
set(checksums "")
# Our own licence, and those of Rust's standard library and its Unicode tables.
set(all_terms MIT "Apache-2.0 OR MIT" Unicode-3.0)
file(READ LICENSE text)
debian_paragraph(paragraphs "*" rocprof-tool MIT "${text}")

# Many crates have the same text, which is written once. Its number goes into the index.
function(add_text title text)
  string(SHA256 checksum "${text}")
  if(NOT checksum IN_LIST checksums)
    list(APPEND checksums ${checksum})
    list(LENGTH checksums number)
    set(texts "${texts}\n======== Text ${number} ========\n\n${text}\n" PARENT_SCOPE)
    set(checksums "${checksums}" PARENT_SCOPE)
  endif()
  list(FIND checksums ${checksum} number)
  math(EXPR number "${number} + 1")
  set(index "${index}    ${title}: text ${number}\n" PARENT_SCOPE)
endfunction()

foreach(crate IN LISTS linked)
  string(REGEX MATCH "<(.+) v(.+)\\|(.*)\\|(.*)>" _ "${crate}")
  set(name "${CMAKE_MATCH_1}")
  set(version "${CMAKE_MATCH_2}")
  set(licence "${CMAKE_MATCH_3}")
  string(APPEND index "${name} ${version} (${licence}) ${CMAKE_MATCH_4}\n")

  # A package's name and version come first in its object, and no other has a manifest_path.
  string(FIND "${metadata}" "{\"name\":\"${name}\",\"version\":\"${version}\"" start)
  string(SUBSTRING "${metadata}" ${start} -1 package)
  string(REGEX MATCH "\"manifest_path\":\"([^\"]+)/Cargo.toml\"" _ "${package}")
  set(folder "${CMAKE_MATCH_1}")

  file(GLOB_RECURSE files RELATIVE "${folder}" "${folder}/*")
  list(FILTER files INCLUDE REGEX "(^|/)((UN)?LICEN[CS]E|licen[cs]e|COPYING|COPYRIGHT|NOTICE)[^/]*$")
  if(NOT files AND licence STREQUAL "Apache-2.0")
    string(APPEND index "    It has no notice of its own. The licence is among the texts below.\n")
  elseif(NOT files)
    message(FATAL_ERROR "${name} ${version} is linked in, and ${folder} has no licence file")
  endif()
  spdx_terms(terms "${licence}")
  set(crate_texts "")
  foreach(file IN LISTS files)
    file(READ "${folder}/${file}" text)
    add_text("${file}" "${text}")
    string(APPEND crate_texts "${text}\n\n")
  endforeach()
  # A crate's manifest may leave out the licence of the tables or the C library that it bundles.
  if(crate_texts MATCHES "UNICODE, INC. LICENSE AGREEMENT - DATA FILES")
    list(APPEND terms Unicode-DFS-2016)
  endif()

  if(name STREQUAL "libsqlite3-sys")
    file(READ "${folder}/sqlite3/sqlite3.h" header LIMIT 16384)
    string(REGEX MATCH "define SQLITE_VERSION +\"([^\"]+)" _ "${header}")
    string(FIND "${header}" "**********" end)
    string(SUBSTRING "${header}" 0 ${end} text)
    add_text("SQLite ${CMAKE_MATCH_1}, which it bundles (public domain)" "${text}")
    string(APPEND crate_texts "${text}")
    list(APPEND terms blessing)
  endif()

  list(APPEND all_terms ${terms})
  spdx_all_of(licence ${terms})
  debian_paragraph(paragraph "vendor/${name}-${version}/*" ${name} "${licence}" "${crate_texts}")
  string(APPEND paragraphs "${paragraph}")
endforeach()

spdx_all_of(licence ${all_terms})
file(WRITE "${LICENCE_FILE}" "${licence}")
debian_licence(
  licence "${licence}"
  "The programs and libraries combine rocprof-tool, the crates below, and Rust's
standard library. That is under Apache-2.0 or MIT, and its Unicode tables are
under Unicode-3.0; see third-party/rust-standard-library.html beside this file.")
file(WRITE "${COPYRIGHT_FILE}"
     "Format: https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/
Upstream-Name: rocprof-tool
Comment: The paths under vendor/ are those of `cargo vendor --versioned-dirs`.
${licence}${paragraphs}")

file(REMOVE_RECURSE "${OUTPUT}")
file(WRITE "${OUTPUT}/crates.txt"
     "These crates are linked into rocprof-tool's programs and libraries.\n\n${index}${texts}")

get_filename_component(bin "${CARGO}" DIRECTORY)
find_program(rustc NAMES $ENV{RUSTC} rustc HINTS "${bin}" REQUIRED)
run(sysroot "${rustc}" --print sysroot)
file(GLOB standard "${sysroot}/share/doc/rust*/COPYRIGHT-library.html")
if(standard)
  list(GET standard 0 standard)
  configure_file("${standard}" "${OUTPUT}/rust-standard-library.html" COPYONLY)
else()
  message(WARNING "The notices of Rust's standard library are left out: "
                  "${sysroot}/share/doc has no COPYRIGHT-library.html")
endif()
