// Zoom, pan, hover and labels for every map on the page.
for (const figure of document.querySelectorAll(".emlrp-map")) {
  const frame = figure.querySelector(".frame"), svg = frame.querySelector("svg");
  const home = svg.getAttribute("viewBox").split(" ").map(Number);
  const size = Number(figure.style.getPropertyValue("--size"));
  const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties));
  const tip = add(frame, "div", {className: "tip", hidden: true});
  const scale = add(frame, "div", {className: "scale", hidden: !Number(figure.dataset.km)});
  const tools = add(frame, "div", {className: "tools"});
  let centre = [home[2] / 2, home[3] / 2], zoom = 1, unit = 1, labelling;

  for (const title of svg.querySelectorAll("title")) {
    title.parentNode.dataset.tip = title.textContent;
    title.remove();
  }
  // The marks that matter most come last in the page, and are labelled first.
  const marks = [...svg.querySelectorAll(".mark:not(.done)")].reverse().map(node => {
    const [x, y] = node.getAttribute("transform").match(/-?\d+/g).map(Number);
    return {node, x, y, name: node.dataset.tip.split("\n")[0], depot: node.matches(".depot, .failed, .broken")};
  });

  const onScreen = mark => [(mark.x - centre[0]) / unit, (mark.y - centre[1]) / unit];
  const fromMiddle = event => {
    const box = svg.getBoundingClientRect();
    return [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2];
  };

  function draw() {
    if (!svg.clientWidth) return;
    const width = home[2] / zoom, height = home[3] / zoom;
    centre = centre.map((value, axis) => zoom > 1 ? Math.min(Math.max(value, 0), home[2 + axis]) : home[2 + axis] / 2);
    svg.setAttribute("viewBox", [centre[0] - width / 2, centre[1] - height / 2, width, height].join(" "));
    unit = Math.max(width / svg.clientWidth, height / svg.clientHeight);
    const room = Math.min(1, Math.max(0.7, svg.clientWidth / 700));
    figure.style.setProperty("--k", unit);
    figure.style.setProperty("--size", Math.min(1.15, size * room * zoom ** 0.4));
    figure.classList.toggle("zoomed", zoom > 1);
    const longest = 110 * unit * figure.dataset.km, power = 10 ** Math.floor(Math.log10(longest));
    const km = power * ([5, 2].find(step => step * power <= longest) ?? 1);
    scale.style.width = `${110 * km / longest}px`;
    scale.textContent = `${Number(km.toPrecision(1))} km`;
    clearTimeout(labelling);
    labelling = setTimeout(label, 80);
  }

  function label() {
    const across = svg.clientWidth / 2, down = svg.clientHeight / 2;
    for (const old of svg.querySelectorAll(".label")) old.remove();
    const seen = marks.filter(mark => Math.abs(onScreen(mark)[0]) < across && Math.abs(onScreen(mark)[1]) < down);
    const named = seen.length > across * down / 900 ? seen.filter(mark => mark.depot) : seen;
    const taken = named.map(onScreen).map(([x, y]) => [x - 5, y - 5, x + 5, y + 5]), labels = [];
    const hits = (box, others) => others.some(b => box[0] < b[2] && b[0] < box[2] && box[1] < b[3] && b[1] < box[3]);
    for (const mark of named) {
      const [x, y] = onScreen(mark), gap = mark.depot ? 11 : 8;
      const width = [...mark.name].reduce((sum, letter) => sum + (letter > "\u2e7f" ? 11 : 6.5), 0) * (mark.depot ? 1.3 : 1);
      const spots = [[gap, 4], [-gap - width, 4], [-width / 2, -gap - 3], [-width / 2, gap + 11]]
        .map(([dx, dy]) => [x + dx, y + dy - 10, x + dx + width, y + dy + 2])
        .filter(box => box[0] > -across && box[2] < across && !hits(box, labels));
      const spot = spots.find(box => !hits(box, taken)) ?? (mark.depot && spots[0]);
      if (!spot) continue;
      labels.push(spot);
      const text = mark.node.appendChild(document.createElementNS(svg.namespaceURI, "text"));
      const side = spot[0] > x ? 0 : spot[2] < x ? 1 : 0.5;
      const attributes = {class: "label", x: spot[0] - x + side * width, y: spot[3] - 2 - y, "text-anchor": ["start", "middle", "end"][2 * side]};
      for (const [name, value] of Object.entries(attributes)) text.setAttribute(name, value);
      text.textContent = mark.name;
    }
  }

  function zoomBy(factor, about = [0, 0]) {
    const next = Math.min(Math.max(zoom * factor, 1), 64);
    centre = centre.map((value, axis) => value + about[axis] * unit * (1 - zoom / next));
    zoom = next;
    draw();
  }

  function showTip(event) {
    const [x, y] = fromMiddle(event);
    let nearest = event.target.closest("[data-tip]"), reach = event.pointerType === "touch" ? 22 : 11;
    for (const mark of marks) {
      const [markX, markY] = onScreen(mark), distance = Math.hypot(markX - x, markY - y);
      if (distance < reach) [nearest, reach] = [mark.node, distance];
    }
    tip.hidden = !nearest;
    if (!nearest) return;
    tip.textContent = nearest.dataset.tip;
    const place = (middle, length, room) => `${Math.max(4, room / 2 + (middle > 0 ? middle - length - 14 : Math.min(middle + 14, room / 2 - length - 4)))}px`;
    tip.style.left = place(x, tip.offsetWidth, svg.clientWidth);
    tip.style.top = place(y, tip.offsetHeight, svg.clientHeight);
  }

  function pick(vehicle) {
    figure.classList.toggle("picking", vehicle !== undefined);
    for (const trip of svg.querySelectorAll(".trip")) trip.classList.toggle("picked", trip.dataset.vehicle === vehicle);
  }

  const pointers = new Map();
  let dragged = 0;
  svg.addEventListener("pointerdown", event => {
    pointers.set(event.pointerId, fromMiddle(event));
    dragged = 0;
    showTip(event);
  });
  svg.addEventListener("pointermove", event => {
    const before = pointers.get(event.pointerId), now = fromMiddle(event);
    if (!before) return showTip(event);
    pointers.set(event.pointerId, now);
    dragged += Math.hypot(now[0] - before[0], now[1] - before[1]);
    tip.hidden ||= dragged > 5;
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    const from = point => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
    if (other) return zoomBy(from(now) / from(before), other);
    centre = centre.map((value, axis) => value - (now[axis] - before[axis]) * unit);
    draw();
  });
  for (const name of ["pointerup", "pointercancel", "pointerleave"]) {
    svg.addEventListener(name, event => {
      pointers.delete(event.pointerId);
      tip.hidden ||= name === "pointerleave" && event.pointerType !== "touch";
    });
  }
  svg.addEventListener("click", event => dragged < 5 && pick(event.target.closest(".trip")?.dataset.vehicle));
  svg.addEventListener("dblclick", event => zoomBy(2, fromMiddle(event)));
  svg.addEventListener("wheel", event => {
    if (zoom === 1 && event.deltaY > 0) return; // the page scrolls on past a map that is zoomed out
    event.preventDefault();
    zoomBy(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 150, 0.35)), fromMiddle(event));
  }, {passive: false});
  for (const [textContent, title, factor] of [["+", "Zoom in", 1.8], ["−", "Zoom out", 1 / 1.8], ["All", "Show all", 0]]) {
    add(tools, "button", {textContent, title, ariaLabel: title, onclick: () => zoomBy(factor)});
  }
  figure.addEventListener("pick", event => pick(event.detail));
  new ResizeObserver(draw).observe(svg);
  matchMedia("print").addEventListener("change", () => { draw(); label(); });
  draw();
  label();
}
