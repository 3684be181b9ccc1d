// @ts-check
// Tooltips, highlighting and controls of the HTML report. src/report/html/tooltip.rs encodes the types below.

/** @typedef {[choiceIndex: number, excessInThousandths: number, isExact: number]} Entry */
/**
 * @typedef {[size: string, bestTime: string, ruleIndex: number, isExtrapolated: number,
 *   topCandidates: Entry[], chosen: Entry, baselines: (Entry | null)[]]} Tile
 */
/** @typedef {[rankCounts: number[], tiles: Tile[][], choices: [name: string, shade: number][]]} TooltipData */

const POSITION_LABELS = ["fastest", "2nd", "3rd", "4th"];
/** @type {Record<string, [rowStep: number, columnStep: number]>} */
const ARROW_KEY_STEPS = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const TOOLTIP_GAP_PIXELS = 14;

const tooltip = queryFirst(document, "#tooltip", HTMLElement);

/**
 * Returns the descendants of `parent` that match `selector` and are instances of `type`.
 * @template {Element} T
 * @param {ParentNode} parent @param {string} selector @param {new () => T} type
 * @returns {T[]}
 */
function queryAll(parent, selector, type) {
  return [...parent.querySelectorAll(selector)].filter((element) => element instanceof type);
}

/**
 * @template {Element} T
 * @param {ParentNode} parent @param {string} selector @param {new () => T} type
 * @returns {T}
 */
function queryFirst(parent, selector, type) {
  return queryAll(parent, selector, type)[0];
}

/**
 * Creates an element. Strings among `children` become text nodes, so they are never parsed as markup.
 * @param {string} tag @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/** @type {(excessInThousandths: number) => string} */
const formatFactor = (excess) => `${(1 + excess / 1000).toFixed(excess < 9000 ? 2 : 1)}x`;
/** @type {(excessInThousandths: number) => string} */
const formatLoss = (excess) => `+${(excess / 10).toFixed(1)}%`;

/** Shows the layer of `figure` with this key, and hides the others. @param {Element} figure @param {string} key */
function showView(figure, key) {
  for (const view of queryAll(figure, ".view", SVGElement)) view.classList.toggle("shown", view.dataset.key === key);
}

/**
 * Builds a tile's tooltip: the fastest candidates, then the rule's choice, then the baselines.
 * @param {TooltipData} data @param {number} row @param {number} column @param {string[]} baselineNames
 * @returns {HTMLElement[]}
 */
function buildTooltip([rankCounts, tiles, choices], row, column, baselineNames) {
  const [size, bestTime, ruleIndex, isExtrapolated, topCandidates, chosen, baselines] = tiles[row][column];
  /** @type {(label: string, entry: Entry | null, formatExcess: (excess: number) => string) => HTMLElement} */
  const buildRow = (label, entry, formatExcess) => {
    if (!entry) return createElement("tr", createElement("td", label), createElement("td", "beyond the simulator's limits"));
    const [choiceIndex, excess, isExact] = entry;
    const [name, shade] = choices[choiceIndex];
    const swatch = Object.assign(createElement("i"), { className: "algorithm" });
    swatch.dataset.shade = String(shade);
    const source = isExact ? "exact" : "estimated";
    const cells = [label, createElement("code", swatch, name), formatExcess(excess), source];
    return createElement("tr", ...cells.map((cell) => createElement("td", cell)));
  };
  const heading = createElement("h3", `${rankCounts[row]} ranks${size === "0 B" ? "" : `, ${size}`} `);
  if (isExtrapolated) heading.append(createElement("mark", "rule is extrapolated"));
  const rowGroups = [
    topCandidates.map((entry, index) => buildRow(POSITION_LABELS[index], entry, index ? formatLoss : () => bestTime)),
    [buildRow(`rule ${ruleIndex + 1}`, chosen, formatLoss)],
    baselines.map((entry, index) => buildRow(`gain over ${baselineNames[index]}`, entry, formatFactor)),
  ];
  return [heading, createElement("table", ...rowGroups.map((rows) => createElement("tbody", ...rows)))];
}

/** Shows the tooltip below `box`, or above it if it would leave the viewport. @param {DOMRect} box */
function positionTooltip(box) {
  const { clientWidth, clientHeight } = document.documentElement;
  tooltip.hidden = false;
  // At its previous position the viewport's right edge could narrow the tooltip, so it is measured at the left edge.
  tooltip.style.left = "0";
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const topIfBelow = box.bottom + TOOLTIP_GAP_PIXELS;
  tooltip.style.left = `${Math.max(0, Math.min(box.left + box.width / 2 - width / 2, clientWidth - width))}px`;
  tooltip.style.top = `${topIfBelow + height < clientHeight ? topIfBelow : box.top - TOOLTIP_GAP_PIXELS - height}px`;
}

/**
 * Highlights one rule, or none if `ruleIndex` is omitted. Scrolls the list of rules, but not the page.
 * @param {Element} section @param {number} [ruleIndex]
 */
function highlightRule(section, ruleIndex) {
  const list = queryFirst(section, ".rules ol", HTMLElement);
  queryAll(list, "li", HTMLElement).forEach((item, index) => {
    item.classList.toggle("is-current", index === ruleIndex);
    if (index === ruleIndex) list.scrollTop = item.offsetTop - list.clientHeight / 2;
  });
}

/** Selects a tile of the map by mouse or with the arrow keys. Row 0 is at the bottom. @param {Element} section */
function addMapListeners(section) {
  const map = queryFirst(section, ".map svg", SVGSVGElement);
  const plotArea = queryFirst(map, ".grid.area", SVGGraphicsElement);
  const cursor = queryFirst(map, ".cursor", SVGElement);
  const baselineButtons = queryAll(section, "[data-baseline]", HTMLElement);
  const baselineNames = baselineButtons.map((button) => button.dataset.baseline ?? "");
  /** @type {TooltipData} */
  const data = JSON.parse(map.dataset.tooltips ?? "");
  const [, tiles] = data;
  const [rowCount, columnCount] = [tiles.length, Math.max(...tiles.map((row) => row.length))];
  let selected = { row: 0, column: 0 };

  const clearSelection = () => {
    tooltip.hidden = true;
    cursor.removeAttribute("width");
    highlightRule(section);
  };
  /** @type {(row: number, column: number) => void} */
  const selectTile = (row, column) => {
    selected = { row, column };
    const box = plotArea.getBBox();
    const [width, height] = [box.width / columnCount, box.height / rowCount];
    const outline = { x: box.x + column * width, y: box.y + (rowCount - 1 - row) * height, width, height };
    for (const [name, value] of Object.entries(outline)) cursor.setAttribute(name, String(value));
    tooltip.replaceChildren(...buildTooltip(data, row, column, baselineNames));
    positionTooltip(cursor.getBoundingClientRect());
    const [, , ruleIndex] = tiles[row][column];
    highlightRule(section, ruleIndex);
  };

  map.addEventListener("mousemove", (event) => {
    const box = plotArea.getBoundingClientRect();
    const row = Math.floor(((box.bottom - event.clientY) / box.height) * rowCount);
    const column = Math.floor(((event.clientX - box.left) / box.width) * columnCount);
    if (tiles[row]?.[column]) selectTile(row, column);
    else clearSelection();
  });
  map.addEventListener("keydown", (event) => {
    if (!(event.key in ARROW_KEY_STEPS)) return;
    event.preventDefault();
    const [rowStep, columnStep] = ARROW_KEY_STEPS[event.key];
    const [row, column] = [selected.row + rowStep, selected.column + columnStep];
    if (tiles[row]?.[column]) selectTile(row, column);
  });
  map.addEventListener("mouseleave", clearSelection);
  map.addEventListener("blur", clearSelection);
}

/** Dims all other algorithms while the mouse is over one's line or legend entry. @param {HTMLElement} figure */
function addHighlightListeners(figure) {
  const elements = [
    ...queryAll(figure, "path.algorithm", SVGElement),
    ...queryAll(figure, "[data-algorithm]", HTMLElement),
  ];
  /** @type {(element: HTMLElement | SVGElement) => string | undefined} */
  const getShade = (element) => element.dataset.algorithm ?? element.dataset.shade;
  /** @type {(shade?: string) => void} */
  const highlightShade = (shade) => {
    for (const element of elements) {
      element.classList.toggle("is-highlighted", getShade(element) === shade);
      element.classList.toggle("is-dimmed", shade !== undefined && getShade(element) !== shade);
    }
  };
  for (const element of elements.filter((element) => !element.matches(".area"))) {
    element.addEventListener("mouseenter", () => highlightShade(getShade(element)));
    element.addEventListener("mouseleave", () => highlightShade());
  }
}

/** Connects the map's view buttons and the time chart's list of rank counts. @param {HTMLElement} section */
function addControlListeners(section) {
  const buttons = queryAll(section, ".views button", HTMLButtonElement);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      for (const other of buttons) other.ariaPressed = String(other === button);
      section.dataset.view = button.value;
      showView(queryFirst(section, ".map", Element), button.value);
    });
  }
  for (const select of queryAll(section, "select", HTMLSelectElement)) {
    select.addEventListener("change", () => showView(queryFirst(section, ".time-chart", Element), select.value));
  }
}

for (const section of queryAll(document, "section", HTMLElement)) {
  addMapListeners(section);
  addControlListeners(section);
}
queryAll(document, "figure", HTMLElement).forEach(addHighlightListeners);

let isDark = matchMedia("(prefers-color-scheme: dark)").matches;
queryFirst(document, "#theme", HTMLElement).addEventListener("click", () => {
  isDark = !isDark;
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
});
