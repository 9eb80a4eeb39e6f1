// The theme, and the links to the page's parts.

import assert from "node:assert/strict";
import { test } from "node:test";

import { withPage } from "./browser.js";
import { THREE } from "./runs.js";

test("the theme follows the system until a button changes it, and outlasts a reload", () =>
  withPage(THREE, async (reader) => {
    const background = () =>
      reader.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(await background(), "rgb(16, 19, 24)");
    await reader.click("button", "Light theme");
    assert.equal(await background(), "rgb(245, 246, 248)");
    await reader.page.reload();
    assert.equal(await background(), "rgb(245, 246, 248)");
    await reader.page.evaluate(() => localStorage.clear());
  }));

test("a link leads to its part, where the keyboard goes on", () =>
  withPage(THREE, async (reader) => {
    await reader.tabTo("nav button", "Kernels");
    await reader.press("Enter", "Tab");
    assert.match(await reader.text(":focus"), /^beta10/);
  }));
