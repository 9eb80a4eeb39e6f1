import css from "@eslint/css";
import js from "@eslint/js";
import globals from "globals";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { files: ["*.js"], ...js.configs.recommended },
  {
    files: ["*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property }))],
    },
  },
  { files: ["page.test.js", "runs.js"], languageOptions: { globals: globals.node } },
  { files: ["*.css"], language: "css/css", ...css.configs.recommended },
];
