/** The page and its icon. They are modules so that the compiler alone builds the dashboard. */

export const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">
<rect width="32" height="32" rx="7" fill="#1b2230"/>
<path d="M9 9h14L9 23h14" fill="none" stroke="#fff" stroke-width="3.5" stroke-linecap="round" stroke-linejoin="round"/>
</svg>`;

/** Addresses are relative, so that it works under a proxy's prefix. The config admits no markup in `commandUrl`. */
export function pageHtml(commandUrl: string): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Zabra</title>
<link rel="icon" href="dashboard/icon.svg">
<link rel="stylesheet" href="dashboard/style.css">
<script type="module" src="dashboard/app.js"></script>
</head>
<body>
<header>
  <h1><img src="dashboard/icon.svg" alt="" width="26" height="26">Zabra</h1>
  <nav><span id="tabs"></span><a href=".${commandUrl}">Commands</a></nav>
  <div id="identity"></div>
</header>
<main>
  <p id="alarm" role="alert"></p>
  <div id="overview" class="stack">
    <dl id="figures"></dl>
    <div class="pair">
      <section><h2>Throughput</h2><div id="throughput"></div></section>
      <section><h2>Mean latency</h2><div id="latency"></div></section>
      <section><h2>Members</h2><div id="members"><p class="empty">Asking them…</p></div></section>
      <section><h2>Recent elections</h2><div id="elections"></div></section>
    </div>
  </div>
  <div id="browser" class="stack" hidden>
    <div class="toolbar">
      <nav id="crumbs" aria-label="Path"></nav>
      <input id="filter" type="search" placeholder="Filter" aria-label="Filter">
      <button id="refresh" type="button">Refresh</button>
    </div>
    <div id="content" class="stack"></div>
  </div>
</main>
</body>
</html>
`;
}
