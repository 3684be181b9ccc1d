// Injected before the report's own script. Sends input events to the page, and appends the observed state as JSON.

const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));

function hoverOverMap(section) {
  const [map, tooltip] = [section.querySelector(".map svg"), document.querySelector("#tooltip")];
  map.scrollIntoView();
  const area = map.querySelector(".grid.area").getBoundingClientRect();
  const [clientX, clientY] = [area.left + 5, area.top + 5];
  map.dispatchEvent(new MouseEvent("mousemove", { clientX, clientY }));
  const tile = document.elementsFromPoint(clientX, clientY).find((element) => element.matches(".algorithm.area"));
  const observed = {
    tooltip: tooltip.checkVisibility() ? tooltip.innerText : "",
    highlightedRuleCount: section.querySelectorAll(".is-current").length,
    tileColour: getComputedStyle(tile).fill,
    winnerColour: getComputedStyle(tooltip.querySelector("i")).backgroundColor,
  };
  map.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown" }));
  const tooltipAfterArrowDown = tooltip.innerText;
  map.dispatchEvent(new MouseEvent("mouseleave"));
  return { ...observed, tooltipAfterArrowDown, isTooltipHiddenAfterLeaving: !tooltip.checkVisibility() };
}

function operateControls(section) {
  const listVisibleViews = (figure) =>
    [...section.querySelectorAll(`${figure} .view`)]
      .filter((view) => getComputedStyle(view).display !== "none")
      .map((view) => view.dataset.key);
  const getBackground = () => getComputedStyle(document.body).backgroundColor;
  const mapsShown = [...section.querySelectorAll(".views button")].map((button) => {
    button.click();
    return listVisibleViews(".map");
  });
  const [curvesBefore, backgroundBefore] = [listVisibleViews(".time-chart"), getBackground()];
  Object.assign(section.querySelector("select"), { selectedIndex: 0 }).dispatchEvent(new Event("change"));
  document.querySelector("#theme").click();
  const curvesShown = [curvesBefore, listVisibleViews(".time-chart")];
  return { mapsShown, curvesShown, backgrounds: [backgroundBefore, getBackground()] };
}

addEventListener("load", () => {
  const section = document.querySelector("#allreduce");
  const heading = document.querySelector("h1").textContent;
  const images = document.images.length;
  const observed = { heading, images, ...hoverOverMap(section), ...operateControls(section), errors };
  const textContent = JSON.stringify(observed).replaceAll("<", "\\u003c");
  document.body.append(Object.assign(document.createElement("script"), { type: "application/json", textContent }));
});
