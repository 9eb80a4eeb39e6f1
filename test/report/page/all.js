// All tests in one process, so that a browser starts only once. scripts/test-page runs this.

import "./diff.test.js";
import "./findings.test.js";
import "./flame-graph.test.js";
import "./frame.test.js";
import "./kernels.test.js";
import "./metrics.test.js";
import "./names.test.js";
import "./processes.test.js";
import "./tables.test.js";
import "./timeline.test.js";
