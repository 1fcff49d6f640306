// Drives headless Chromium for browser.py. Each line in is [path, arguments] of a call on
// Playwright's page, or on the object below; each line out is its result.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.argv[2], args: ["--disable-gpu"] });
let page, devtools, problems;

const own = {
  async open(url, settings) {
    await page?.context().close();
    page = await (await browser.newContext(settings)).newPage();
    page.setDefaultTimeout(1000 * process.argv[3]);
    devtools = await page.context().newCDPSession(page);
    problems = [];
    page.on("pageerror", (error) => problems.push(error.stack));
    page.on("console", (line) => line.text().includes("Content Security Policy") && problems.push(line.text()));
    page.on("request", (request) => new URL(request.url()).origin !== new URL(url).origin && problems.push(request.url()));
    page.on("dialog", (dialog) => (dialog.type() === "confirm" || problems.push(dialog.message())) && dialog.accept());
    await page.goto(url);
  },
  async leave() {
    await page?.context().close();
    page = undefined;
    return problems;
  },
  async download(selector, path) {
    const [download] = await Promise.all([page.waitForEvent("download"), page.click(selector)]);
    await download.saveAs(path);
  },
  touch: (type, points) => devtools.send("Input.dispatchTouchEvent", { type, touchPoints: points.map(([x, y], id) => ({ x, y, id })) }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [path, words] = JSON.parse(line), name = path.pop();
  const target = path.reduce((object, key) => object[key], name in own ? own : page);
  const reply = await target[name](...words).then((result) => ({ result }), (error) => ({ error: error.message }));
  console.log(JSON.stringify(name === "screenshot" && !reply.error ? {} : reply));
}
await browser.close();
