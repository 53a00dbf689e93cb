export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f4f5f8; --card: #fff; --line: #e3e6ec; --text: #1b2230; --faint: #667085;
  --blue: #2563eb; --green: #0a7d56; --amber: #b45309; --red: #d02f2f; --violet: #7c3aed;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e1219; --card: #171c26; --line: #29303e; --text: #e6e9ef; --faint: #8f9aad;
    --blue: #6ea2ff; --green: #3ecf9a; --amber: #f2b04c; --red: #ff7b7b; --violet: #b395ff;
  }
}
* { box-sizing: border-box; margin: 0; }
[hidden], #alarm:empty { display: none !important; }
body { background: var(--page); color: var(--text); font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; }
a { color: var(--blue); text-decoration: none; }
a:hover { text-decoration: underline; }
code, pre, .stat dd { font: 12.5px/1.5 var(--mono); }
code, pre, #crumbs a { white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: isolate; }
pre { max-height: 320px; overflow: auto; padding: 10px; border-radius: 6px; background: var(--page); }
time, .number, .number code, .owner code { white-space: nowrap; }
.faint, .empty, dt { color: var(--faint); }
div.faint { font-size: 12px; }
.empty, .pager { padding-top: 8px; }

header { display: flex; flex-wrap: wrap; align-items: center; gap: 0 28px; padding: 0 max(20px, 50% - 620px); background: var(--card); border-bottom: 1px solid var(--line); }
h1 { display: flex; align-items: center; gap: 9px; font-size: 18px; }
header nav a { display: inline-block; margin-right: 20px; padding: 15px 0 13px; border-bottom: 2px solid transparent; color: var(--faint); }
header nav a:hover { color: var(--text); text-decoration: none; }
header nav a[aria-current="true"] { border-color: var(--blue); color: var(--text); }
#identity { display: flex; align-items: center; gap: 10px; margin-left: auto; padding: 8px 0; }
main { max-width: 1280px; margin: auto; padding: 20px; }
#alarm { margin-bottom: 16px; padding: 10px 16px; border: 1px solid; border-radius: 10px; color: var(--red); background: color-mix(in srgb, currentColor 8%, var(--card)); }

.stack, .pair, .columns { display: grid; gap: 16px; grid-template-columns: minmax(0, 1fr); }
.stack { align-content: start; }
@media (min-width: 920px) {
  .pair { grid-template-columns: repeat(2, minmax(0, 1fr)); }
  .columns { grid-template-columns: minmax(0, 2fr) minmax(0, 1fr); align-items: start; }
}
section, #figures { padding: 14px 18px; overflow-x: auto; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
h2 { margin-bottom: 6px; font-size: 14px; }
#figures { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 12px 28px; min-height: 78px; }
#figures dt { font-size: 12px; }
#figures dd { font-size: 21px; font-weight: 600; }
.stat div { display: flex; justify-content: space-between; gap: 12px; padding: 2px 0; }

table { width: 100%; border-collapse: collapse; }
th { color: var(--faint); font-size: 12px; font-weight: 400; text-align: left; }
th, td { padding: 7px 14px 7px 0; }
th:last-child, td:last-child { padding-right: 0; }
td { border-top: 1px solid var(--line); }
.number { text-align: right; }
.acl td:first-child { width: 50%; }
#elections td { font-size: 13px; }
.pager { display: flex; gap: 20px; }

.badge { padding: 2px 9px; border-radius: 99px; color: var(--faint); background: color-mix(in srgb, currentColor 13%, transparent); font-size: 12px; font-weight: 600; white-space: nowrap; }
a + .badge { margin-left: 8px; }
.leader, .standalone { color: var(--green); }
.follower { color: var(--blue); }
.observer { color: var(--violet); }
.looking, .syncing, .read-only { color: var(--amber); }
.down { color: var(--red); }

svg { display: block; width: 100%; }
svg line { stroke: var(--line); }
svg text { fill: var(--faint); font-size: 11px; }
svg path { fill: none; stroke: var(--series); stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
.series0 { --series: var(--blue); }
.series1 { --series: var(--green); }
.series2 { --series: var(--amber); }
.legend { display: flex; flex-wrap: wrap; gap: 0 18px; margin-bottom: 8px; color: var(--faint); font-size: 13px; }
.legend b { color: var(--text); }
.legend span::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 6px; border-radius: 50%; background: var(--series); }

.toolbar { display: flex; flex-wrap: wrap; align-items: center; gap: 10px; }
#crumbs { display: flex; flex: 1; flex-wrap: wrap; gap: 7px; font-size: 17px; }
#crumbs a:last-child { color: var(--text); font-weight: 600; }
input, button { padding: 6px 12px; border: 1px solid var(--line); border-radius: 8px; background: var(--card); color: inherit; font: inherit; }
button { cursor: pointer; }
`;
