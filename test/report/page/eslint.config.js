import css from "@eslint/css";
import js from "@eslint/js";
import globals from "globals";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { files: ["**/*.js"], ...js.configs.recommended },
  {
    files: ["**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property }))],
    },
  },
  { files: ["*.js"], languageOptions: { globals: globals.node } },
  { files: ["style/*.css"], language: "css/css", ...css.configs.recommended },
  {
    files: ["style/*.css"],
    rules: {
      // The rule does not see the variables that theme.css and the scripts define.
      "css/no-invalid-properties": ["error", { allowUnknownVariables: true }],
      // Chromium and Firefox have these, and the page is still usable without them.
      "css/use-baseline": ["error", { allowProperties: ["paint-order", "user-select"] }],
    },
  },
];
