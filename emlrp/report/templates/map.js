// Labels for every map on the page. Maps that are not fixed also get zoom, search and selection.
{
  const MOST_ZOOM = 128, FIXED_WIDTH = 700;
  const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties));
  const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
  const textWidth = text => [...text].reduce((sum, letter) => sum + (letter > "\u2e7f" ? 12 : 7), 0);
  const folded = text => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase().trim();

  function addShape(parent, tag, attributes, textContent = "") {
    const node = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return Object.assign(node, {textContent});
  }

  // The view of one map: its marks and trips, the part that is shown, and the labels.
  class View {
    constructor(figure) {
      this.figure = figure;
      this.svg = figure.querySelector(".ground");
      this.home = this.svg.getAttribute("viewBox").split(" ").slice(2).map(Number);
      this.size = Number(figure.style.getPropertyValue("--size"));
      this.colours = figure.dataset.colours.split(" ");
      this.scale = add(this.svg.parentNode, "div", {className: "scale", hidden: !Number(figure.dataset.km)});
      for (const title of this.svg.querySelectorAll("title")) {
        title.parentNode.dataset.tip = title.textContent.trim();
        title.remove();
      }
      // The most important marks are drawn last, and labelled first.
      this.marks = [...this.svg.querySelectorAll(".mark:not(.done)")].reverse().map(node => ({
        node,
        point: node.getAttribute("transform").match(/-?\d+/g).map(Number),
        name: node.dataset.tip.split("\n")[0],
        place: node.dataset.place,
        major: node.matches(".depot, .hub, .failed, .broken, .weak"),
        stops: [],
      }));
      this.byPlace = new Map(this.marks.map(mark => [mark.place, mark]));
      this.trips = [...this.svg.querySelectorAll(".trip")];
      Object.assign(this, {centre: this.home.map(side => side / 2), zoom: 1, unit: 1, vehicle: "", selected: []});
    }

    get box() {
      const fixed = this.figure.matches(".fixed");
      return fixed ? [FIXED_WIDTH, FIXED_WIDTH * this.home[1] / this.home[0]] : [this.svg.clientWidth, this.svg.clientHeight];
    }

    onScreen(mark) { return mark.point.map((value, axis) => (value - this.centre[axis]) / this.unit); }
    inSight(mark, margin = 0) { return this.onScreen(mark).every((value, axis) => Math.abs(value) < this.box[axis] / 2 - margin); }
    tripsOf(vehicle) { return this.trips.filter(trip => trip.dataset.vehicle === vehicle); }

    // Fades all but one vehicle's trips and stops, and numbers those. A blank shows every vehicle.
    pick(vehicle) {
      this.vehicle = vehicle;
      this.figure.classList.toggle("picking", vehicle !== "");
      for (const node of this.svg.querySelectorAll(".picked")) { node.classList.remove("picked"); node.style.color = ""; }
      for (const mark of this.marks) mark.stops = [];
      let number = 0;
      this.tripsOf(vehicle).forEach((trip, index) => {
        const colour = this.colours[index % this.colours.length];
        number = Number(trip.dataset.before ?? number);
        trip.classList.add("picked");
        trip.style.color = colour;
        this.byPlace.get(trip.dataset.from)?.node.classList.add("picked");
        for (const place of trip.dataset.stops.split(" ").filter(Boolean)) {
          const stop = {number: ++number, colour};
          this.byPlace.get(place)?.stops.push(stop);
          this.byPlace.get(place)?.node.classList.add("picked");
        }
      });
      this.marks.find(mark => mark.node.matches(".broken") && mark.name === vehicle)?.node.classList.add("picked");
    }

    fit(nodes) {
      const boxes = nodes.map(node => node.getBBox());
      const low = ["x", "y"].map(axis => Math.min(...boxes.map(box => box[axis])));
      const high = [["x", "width"], ["y", "height"]].map(([axis, side]) => Math.max(...boxes.map(box => box[axis] + box[side])));
      const unit = Math.max(...this.box.map((room, axis) => (high[axis] - low[axis]) / (0.78 * room)));
      this.moveTo(low.map((value, axis) => (value + high[axis]) / 2), this.zoom * this.unit / unit);
    }

    zoomBy(factor, about = [0, 0]) {
      const next = Math.min(Math.max(this.zoom * factor, 1), MOST_ZOOM);
      this.moveTo(this.centre.map((value, axis) => value + about[axis] * this.unit * (1 - this.zoom / next)), next);
    }

    moveTo(centre, zoom) {
      this.zoom = Math.min(Math.max(zoom, 1), MOST_ZOOM);
      this.centre = centre.map((value, axis) => this.zoom > 1 ? Math.min(Math.max(value, 0), this.home[axis]) : this.home[axis] / 2);
      this.draw();
    }

    draw() {
      const box = this.box, sides = this.home.map(side => side / this.zoom), {figure} = this;
      if (!box[0]) return;
      this.svg.setAttribute("viewBox", [...this.centre.map((value, axis) => value - sides[axis] / 2), ...sides].join(" "));
      this.unit = Math.max(sides[0] / box[0], sides[1] / box[1]);
      figure.style.setProperty("--k", this.unit);
      figure.style.setProperty("--size", Math.min(1.15, this.size * Math.min(1, Math.max(0.7, box[0] / 700)) * this.zoom ** 0.4));
      figure.classList.toggle("zoomed", this.zoom > 1);
      const longest = 110 * this.unit * figure.dataset.km, power = 10 ** Math.floor(Math.log10(longest));
      const km = power * ([5, 2].find(step => step * power <= longest) ?? 1);
      this.scale.style.width = `${100 * 110 * km / longest / box[0]}%`;
      this.scale.textContent = `${Number(km.toPrecision(1))} km`;
      clearTimeout(this.labelling);
      this.labelling = setTimeout(() => this.label(), 80);
    }

    // Names as many marks as fit. Stops, depots and the selection move aside until they do.
    label() {
      clearTimeout(this.labelling);
      const [across, down] = this.box.map(side => side / 2), labels = [];
      if (!across) return;
      for (const old of this.svg.querySelectorAll(".label")) old.remove();
      const chosen = mark => this.selected.includes(mark) || mark.node.matches(".picked");
      const seen = this.marks.filter(mark => (!this.vehicle || chosen(mark)) && this.onScreen(mark).every((x, axis) => Math.abs(x) < [across, down][axis]));
      const needed = seen.filter(mark => mark.major || chosen(mark)).slice(0, 300);
      const dots = seen.slice(0, 1500).map(mark => this.onScreen(mark)).map(([x, y]) => [x - 4, y - 4, x + 4, y + 4]);
      const others = seen.filter(mark => !mark.major && !chosen(mark)).slice(0, across * down / 500);
      for (const mark of [...needed, ...others]) {
        const [x, y] = this.onScreen(mark), must = needed.includes(mark), near = mark.major ? 11 : 7;
        const width = textWidth(mark.name) * (mark.major ? 1.25 : 1) + 21 * mark.stops.length;
        const spots = (must ? [near, 22, 40, 60, 85] : [near]).flatMap(gap => [0, 4, 6, 2, 7, 1, 5, 3].map(eighth => {
          const [dx, dy] = [Math.cos, Math.sin].map(part => Math.round(10 * part(eighth * Math.PI / 4)) / 10);
          const left = x + dx * gap - width * (1 - Math.sign(dx)) / 2, top = y + dy * gap - 8 * (1 - Math.sign(dy));
          return {box: [left, top, left + width, top + 16], tie: gap > near && [dx * gap, dy * gap]};
        }));
        const free = spots.filter(({box}) => box[0] > -across && box[2] < across && box[1] > -down && box[3] < down && !labels.some(other => overlap(box, other)));
        const clear = ({box}) => !dots.some(dot => overlap(box, dot));
        const spot = (mark.stops.length ? free : free.filter(each => !each.tie)).find(clear) ?? (must && (free[0] ?? spots[0]));
        if (!spot) continue;
        labels.push(spot.box);
        this.write(mark, spot.box[0] - x, spot.box[1] - y + 8, spot.tie, spot.box[2] <= x && width);
      }
    }

    // Draws one label. One that is left of its mark has a `width`, and ends at the mark.
    write(mark, left, middle, tie, width) {
      const label = addShape(mark.node, "g", {class: "label"}), numbers = 21 * mark.stops.length;
      if (tie) addShape(label, "line", {x2: tie[0], y2: tie[1]});
      mark.stops.forEach(({number, colour}, index) => {
        const x = left + (width ? width - numbers : 0) + 21 * index;
        addShape(label, "rect", {x: x + 1, y: middle - 8, width: 19, height: 16, rx: 8, fill: colour});
        addShape(label, "text", {class: "number", x: x + 10.5, y: middle + 4}, number);
      });
      const at = width ? {x: left + width - numbers - 1, "text-anchor": "end"} : {x: left + numbers + 1};
      addShape(label, "text", {...at, y: middle + 4}, mark.name);
    }
  }

  // The search box, the list of vehicles, and the details of what is selected.
  class Panel {
    constructor(view, id) {
      this.view = view;
      const controls = add(view.figure, "form", {className: "controls"});
      this.search = add(controls, "input", {type: "search", placeholder: "Find a place", ariaLabel: "Find a site or depot"});
      const names = add(controls, "datalist", {id});
      this.search.setAttribute("list", id);
      this.search.addEventListener("focus", () => names.append(...[...new Set(view.marks.map(mark => mark.name))].sort().map(name => new Option(name))), {once: true});
      this.search.addEventListener("input", event => (event.inputType ?? "insertReplacementText") === "insertReplacementText" && this.find());
      controls.onsubmit = event => { event.preventDefault(); this.find(); };
      const vehicles = [...new Set(view.trips.map(trip => trip.dataset.vehicle))].sort(new Intl.Collator("en", {numeric: true}).compare);
      this.list = add(controls, "select", {ariaLabel: "Show the routes of", hidden: !vehicles.length, onchange: () => this.showVehicle(this.list.value)});
      this.list.append(new Option("All routes", ""), ...vehicles.map(name => new Option(name, name)));
      this.details = add(view.figure, "div", {className: "details", ariaLive: "polite"});
      this.describe();
    }

    find() {
      const wanted = folded(this.search.value), named = test => this.view.marks.filter(mark => test(folded(mark.name)));
      if (!wanted) return this.select([]);
      const found = [named(name => name === wanted), named(name => name.startsWith(wanted)), named(name => name.includes(wanted))].find(marks => marks.length);
      if (found) return this.showMark(found[0], found.slice(1, 9));
      this.select([]);
      this.details.prepend(Object.assign(document.createElement("p"), {textContent: `Nothing on the map is called “${this.search.value}”.`}));
    }

    showMark(mark, alike = []) {
      const {view} = this;
      view.draw();
      view.moveTo(mark.point, Math.max(view.zoom, Math.sqrt(view.marks.length)));
      this.select(view.marks.filter(other => other.point.join() === mark.point.join()), alike);
    }

    showVehicle(vehicle, move = true) {
      const {view} = this;
      view.pick(this.list.value = vehicle);
      view.draw();
      const courses = view.tripsOf(vehicle).map(trip => trip.querySelector(".course"));
      if (move) courses.length ? view.fit(courses) : view.zoomBy(0);
      this.select([]);
    }

    select(marks, alike = []) {
      for (const mark of this.view.selected) mark.node.classList.remove("selected");
      for (const mark of this.view.selected = marks) mark.node.classList.add("selected");
      this.view.label();
      this.describe(alike.filter(mark => !marks.includes(mark)));
    }

    describe(alike = []) {
      const {view, details} = this;
      const button = (parent, textContent, onclick) => add(parent, "button", {type: "button", textContent, onclick});
      details.replaceChildren();
      for (const mark of view.selected) {
        add(details, "p", {className: "about", textContent: mark.node.dataset.tip});
        const calling = view.trips.filter(trip => trip.dataset.stops.split(" ").includes(mark.place));
        for (const vehicle of new Set(calling.map(trip => trip.dataset.vehicle))) {
          if (vehicle !== view.vehicle) button(details, `Show ${vehicle}`, () => this.showVehicle(vehicle));
        }
      }
      if (alike.length) add(details, "p", {textContent: "Other matches:"});
      for (const mark of alike) button(details, mark.name, () => this.showMark(mark));
      if (view.vehicle) {
        const actions = add(details, "div");
        if (view.figure.showTimeline) button(actions, "Timeline and stops", () => view.figure.showTimeline(view.vehicle));
        button(actions, "All routes", () => this.showVehicle(""));
        for (const trip of view.tripsOf(view.vehicle)) add(details, "p", {className: "about leg-key", textContent: trip.dataset.tip}).style.borderColor = trip.style.color;
      }
      if (!details.children.length) {
        add(details, "p", {className: "help", textContent: "Click a place or a route for its details. To zoom, use the buttons, a pinch, or Ctrl and the wheel. On the map, the arrow keys go from place to place."});
      }
    }
  }

  function followPointer(view, panel) {
    const {svg} = view, tip = add(svg.parentNode, "div", {className: "tip", hidden: true}), pointers = new Map();
    let dragged = 0;
    const fromMiddle = event => {
      const box = svg.getBoundingClientRect();
      return [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2];
    };
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

    // The nearest mark within reach, with any others that it hides.
    function marksAt(event) {
      const at = fromMiddle(event), reach = event.pointerType === "touch" ? 22 : 11;
      const near = view.marks.filter(mark => apart(view.onScreen(mark), at) < reach);
      const rank = mark => apart(view.onScreen(mark), at) - (mark.node.matches(".picked") ? reach : 0);
      near.sort((a, b) => rank(a) - rank(b));
      return near.filter(mark => apart(view.onScreen(mark), view.onScreen(near[0])) < 2);
    }

    function showTip(event) {
      const marks = marksAt(event), texts = marks.slice(0, 4).map(mark => mark.node.dataset.tip), [x, y] = fromMiddle(event);
      if (marks.length > 4) texts.push(`and ${marks.length - 4} more`);
      tip.textContent = texts.join("\n\n") || (event.target.closest("[data-tip]")?.dataset.tip ?? "");
      tip.hidden = !tip.textContent || event.pointerType === "touch";
      const place = (middle, length, room) => `${Math.max(4, room / 2 + (middle > 0 ? middle - length - 14 : Math.min(middle + 14, room / 2 - length - 4)))}px`;
      tip.style.left = place(x, tip.offsetWidth, svg.clientWidth);
      tip.style.top = place(y, tip.offsetHeight, svg.clientHeight);
    }

    svg.addEventListener("pointerdown", event => {
      pointers.set(event.pointerId, fromMiddle(event));
      dragged = 0;
    });
    svg.addEventListener("pointermove", event => {
      const before = pointers.get(event.pointerId), now = fromMiddle(event);
      if (!before) return showTip(event);
      pointers.set(event.pointerId, now);
      dragged += apart(now, before);
      tip.hidden ||= dragged > 5;
      const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
      if (other) return view.zoomBy((apart(now, other) || 1) / (apart(before, other) || 1), other);
      view.moveTo(view.centre.map((value, axis) => value - (now[axis] - before[axis]) * view.unit), view.zoom);
    });
    svg.addEventListener("pointerup", event => {
      if (!pointers.delete(event.pointerId) || dragged > 5) return;
      const marks = marksAt(event), trip = event.target.closest(".trip");
      if (!marks.length && trip) panel.showVehicle(trip.dataset.vehicle, false);
      else panel.select(marks);
    });
    for (const name of ["pointercancel", "pointerleave"]) {
      svg.addEventListener(name, event => { pointers.delete(event.pointerId); tip.hidden = true; });
    }
    svg.addEventListener("dblclick", event => view.zoomBy(2, fromMiddle(event)));
    svg.addEventListener("wheel", event => {
      if (!event.ctrlKey && !event.metaKey) return; // the page scrolls; a trackpad's pinch sets ctrlKey
      event.preventDefault();
      view.zoomBy(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 100, 0.35)), fromMiddle(event));
    }, {passive: false});
  }

  function followKeys(view, panel) {
    const headings = {ArrowRight: [1, 0], ArrowLeft: [-1, 0], ArrowDown: [0, 1], ArrowUp: [0, -1]};
    view.svg.setAttribute("role", "application");
    view.svg.tabIndex = 0;
    view.svg.addEventListener("keydown", event => {
      const heading = headings[event.key], factor = {"+": 1.8, "=": 1.8, "-": 1 / 1.8, "0": 0}[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key === "Escape") panel.showVehicle("");
      if (factor !== undefined) view.zoomBy(factor);
      if (!heading) return;
      event.preventDefault();
      const from = view.selected[0]?.point ?? view.centre;
      // The distance to a mark that lies ahead. Distance to the side counts double.
      const distance = ({point}) => {
        const [dx, dy] = [point[0] - from[0], point[1] - from[1]], ahead = dx * heading[0] + dy * heading[1];
        return ahead > 0 || !view.selected.length ? Math.abs(ahead) + 2 * Math.abs(dx * heading[1] - dy * heading[0]) : Infinity;
      };
      const next = view.marks.filter(mark => (!view.vehicle || mark.node.matches(".picked")) && distance(mark) < Infinity).sort((a, b) => distance(a) - distance(b))[0];
      if (!next) return;
      if (!view.inSight(next, 30)) view.moveTo(next.point, view.zoom);
      panel.select(view.marks.filter(mark => mark.point.join() === next.point.join()));
    });
  }

  // Paper shows the whole map with every vehicle. The reader's view returns afterwards.
  function printWhole(view) {
    let before;
    addEventListener("beforeprint", () => {
      before = {centre: view.centre, zoom: view.zoom, vehicle: view.vehicle};
      view.pick("");
      view.zoomBy(0);
      view.label();
    });
    addEventListener("afterprint", () => {
      view.pick(before.vehicle);
      view.moveTo(before.centre, before.zoom);
    });
    matchMedia("print").addEventListener("change", () => { view.draw(); view.label(); });
  }

  document.querySelectorAll(".emlrp-map").forEach((figure, number) => {
    const view = new View(figure);
    if (figure.matches(".fixed")) {
      view.pick(view.trips[0].dataset.vehicle);
    } else {
      figure.classList.add("interactive");
      const panel = new Panel(view, `places-${number}`), tools = add(view.svg.parentNode, "div", {className: "tools"});
      for (const [textContent, title, factor] of [["+", "Zoom in", 1.8], ["−", "Zoom out", 1 / 1.8], ["All", "Show all", 0]]) {
        add(tools, "button", {textContent, title, ariaLabel: title, onclick: () => view.zoomBy(factor)});
      }
      followPointer(view, panel);
      followKeys(view, panel);
      printWhole(view);
      figure.addEventListener("show", ({detail: {vehicle, place}}) => {
        if (vehicle) panel.showVehicle(vehicle);
        else if (view.byPlace.has(place)) panel.showMark(view.byPlace.get(place));
        view.svg.focus({preventScroll: true});
      });
      new ResizeObserver(() => view.draw()).observe(view.svg);
    }
    view.draw();
    view.label();
  });
}
