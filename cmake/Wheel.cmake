# What goes into the wheel. pip gets here through scikit-build-core, which sets the SKBUILD variables.

include(cmake/Command.cmake)
include(cmake/Notices.cmake)

# Python's tools read the licence before the build starts, so pyproject.toml has to spell it out.
file(STRINGS pyproject.toml declared REGEX "^license = ")
install(
  CODE "file(READ \"${licence_file}\" linked)
        if(NOT [[${declared}]] STREQUAL \"license = \\\"\${linked}\\\"\")
          message(FATAL_ERROR \"Set the license in pyproject.toml to: \${linked}\")
        endif()")
