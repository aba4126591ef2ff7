// Links between a page's maps, timelines and tables, narrow tables, and printing.
{
  const all = selector => [...document.querySelectorAll(selector)];
  const partOf = element => element.closest(".plan, section");
  const mapFor = element => partOf(element).querySelector(".emlrp-map:not(.fixed)")
    ?? document.querySelector("#map") ?? document.querySelector(".emlrp-map:not(.fixed)");
  const named = (elements, vehicle) => [...elements].find(element => element.dataset.vehicle === vehicle);

  function reveal(element, block = "start") {
    for (let fold = element.closest("details"); fold; fold = fold.parentNode.closest("details")) fold.open = true;
    element.scrollIntoView({block});
    element.querySelector("summary")?.focus({preventScroll: true});
  }

  for (const link of all("a[data-place], a[data-vehicle]")) {
    const map = mapFor(link);
    if (!map) { link.hidden = link.matches(".button"); continue; }
    link.href = "#";
    link.title = "Show on the map";
    link.onclick = event => {
      event.preventDefault();
      reveal(map);
      map.dispatchEvent(new CustomEvent("show", {detail: link.dataset}));
    };
  }
  for (const map of all(".emlrp-map:not(.fixed)")) {
    const own = partOf(map).querySelectorAll(".day"), days = own.length ? own : all(".day").filter(day => mapFor(day) === map);
    if (days.length) map.showTimeline = vehicle => reveal(named(days, vehicle), "center");
  }
  for (const button of all("[data-sheet]")) {
    button.onclick = () => reveal(named(all(`.sheet[data-day="${button.dataset.day}"]`), button.dataset.sheet));
  }
  for (const opener of all("a[href^='#plan-'], .front g[id^='point-']")) {
    opener.onclick = event => {
      event.preventDefault();
      reveal(document.getElementById(opener.hash?.slice(1) ?? opener.id.replace("point", "plan")));
    };
  }

  // A table that is wider than the screen becomes a list of rows with a label on each value.
  const stacker = new ResizeObserver(changes => requestAnimationFrame(() => {
    for (const {target: box} of changes) {
      if (box.measured === box.clientWidth) continue;
      box.measured = box.clientWidth;
      box.classList.remove("stacked");
      if (box.scrollWidth <= box.clientWidth + 1) continue;
      const titles = [...box.querySelectorAll("thead th")].map(cell => cell.textContent);
      for (const cell of box.querySelectorAll("tbody td")) cell.dataset.label = titles[cell.cellIndex] ?? "";
      box.classList.add("stacked");
    }
  }));
  for (const box of all(".scroll")) stacker.observe(box);

  let unfolded = [];
  addEventListener("beforeprint", () => {
    unfolded = all("details.more:not([open]), details.sheet:not([open]), .prints-stops .day:not([open])");
    for (const fold of unfolded) fold.open = true;
  });
  addEventListener("afterprint", () => {
    for (const fold of unfolded) fold.open = false;
  });
  for (const button of all("[data-print]")) {
    button.hidden = false;
    button.onclick = () => {
      const sheets = all(".sheet").filter(sheet => button.closest(button.dataset.print).contains(sheet));
      const mark = alone => sheets.forEach(sheet => sheet.classList.toggle("alone", alone));
      mark(true);
      addEventListener("afterprint", () => mark(false), {once: true});
      print();
    };
  }
}
