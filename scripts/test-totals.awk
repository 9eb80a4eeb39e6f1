# Adds up the tests in logs of `cargo test` and `node --test`, and gives the reason for each skip.
#
# Rust's test runner cannot skip a test that has started. Such a test prints a SKIPPED line and
# returns, so it is moved here from the passed tests to the skipped ones. An ignored test is skipped
# too, unless another log shows that it ran.

function after(prefix, text) { return substr(text, length(prefix) + 1) }

function add_skip(test, reason) {
  skipped++
  if (!(reason in count)) reasons[++reason_count] = reason
  if (++count[reason] <= MAX_NAMES) names[reason] = names[reason] "\n        " test
}

BEGIN { MAX_NAMES = 5 }

# "Running tests/cli/main.rs (target/debug/deps/cli-79e6c89b)" or "Doc-tests rocprof_text"
/^ +(Running .*\)$|Doc-tests )/ {
  program = $NF
  sub(/.*\//, "", program)
  sub(/-[0-9a-f]+\)$/, "", program)
}

/^SKIPPED [^ ]+: / {
  test = program " " substr($2, 1, length($2) - 1)
  if (!((FILENAME, test) in returned_early)) {
    returned_early[FILENAME, test] = after("SKIPPED " $2 " ", $0)
    early_keys[++early_count] = FILENAME SUBSEP test
  }
}

/^test .* \.\.\. / {
  name = substr($0, 6, index($0, " ... ") - 6)
  test = program " " name
  result = after("test " name " ... ", $0)
  if (result !~ /^ignored/) {
    ran[test] = 1
  } else if (!(test in ignored)) {
    ignored[test] = result == "ignored" ? "no reason is given" : after("ignored, ", result)
    ignored_tests[++ignored_count] = test
  }
}

# The list of names at the end of a test program's output.
/^failures:$/ { in_failures = 1 }
in_failures && /^    [^ ]+$/ { has_failed[FILENAME, program " " $1] = 1 }

/^test result: / { passed += $4; failed += $6; in_failures = 0 }

/^ℹ pass [0-9]+$/ { passed += $3 }
/^ℹ (fail|cancelled) [0-9]+$/ { failed += $3 }
/^ℹ skipped [0-9]+$/ { for (i = 0; i < $3; i++) add_skip("a test of the page", "see the page's log") }

# A test program that is killed prints no result.
/process didn't exit successfully: .*\/deps\/.*\(signal: / { failed++ }

END {
  for (i = 1; i <= early_count; i++) {
    if (early_keys[i] in has_failed) continue
    split(early_keys[i], parts, SUBSEP)
    passed--
    add_skip(parts[2], returned_early[early_keys[i]])
  }
  for (i = 1; i <= ignored_count; i++)
    if (!(ignored_tests[i] in ran)) add_skip(ignored_tests[i], ignored[ignored_tests[i]])

  if (skipped) print "Skipped tests:"
  for (i = 1; i <= reason_count; i++) {
    reason = reasons[i]
    printf "%5d %s%s\n", count[reason], reason, count[reason] <= MAX_NAMES ? names[reason] : ""
  }
  printf "Tests: %d passed, %d failed, %d skipped\n", passed, failed, skipped
}
