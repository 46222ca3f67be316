// Lets a reader find, sort and open the rows of the tables.
{
  // A table with more than LONG rows shows its first SHOWN until it is asked for all.
  const LONG = 20;
  const SHOWN = 10;
  const byName = new Intl.Collator(undefined, { numeric: true }).compare;

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  const button = (text, onclick) => element("button", { type: "button", onclick }, text);
  // "card arrival" finds card_arrival, and "resume" finds résumé.
  const searchable = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s_-]+/g, " ").toLowerCase();

  // A missing value has no order, and goes last in either direction.
  function orderOf(cell) {
    const text = cell.dataset.order ?? cell.textContent.trim();
    if (!cell.classList.contains("number")) return text === "–" ? null : text;
    const number = parseFloat(text.replaceAll(",", "").match(/-?\d.*/));
    return Number.isNaN(number) ? null : number;
  }

  class Table {
    constructor(listing) {
      this.listing = listing;
      this.body = listing.querySelector("tbody");
      this.noun = listing.dataset.rows;
      this.rows = [...this.body.rows].filter((row) => !row.classList.contains("details"));
      this.details = new Map(this.rows.filter((row) => row.id).map((row) => [row, row.nextElementSibling]));
      this.showsAll = this.rows.length <= LONG;
      if (this.details.size || this.rows.length > SHOWN) this.addSorting();
      if (this.details.size || !this.showsAll) this.addControls();
      for (const row of this.details.keys()) {
        row.querySelector("button").onclick = () => this.setOpen([row], !this.isOpen(row));
      }
      new ResizeObserver(() => this.markScrolling()).observe(listing.firstElementChild);
      addEventListener("resize", () => this.markScrolling());
    }

    addSorting() {
      const headers = [...this.listing.querySelectorAll("thead th")];
      headers.forEach((header, column) => {
        const sort = () => {
          const sign = header.ariaSort === "ascending" ? -1 : 1;
          for (const other of headers) other.ariaSort = null;
          header.ariaSort = sign > 0 ? "ascending" : "descending";
          this.sort(column, sign);
        };
        header.replaceChildren(button(header.textContent, sort));
      });
    }

    sort(column, sign) {
      const orders = new Map(this.rows.map((row) => [row, orderOf(row.cells[column])]));
      this.rows.sort((first, second) => {
        const [a, b] = [orders.get(first), orders.get(second)];
        if (a === null || b === null) return (a === null) - (b === null);
        return sign * (typeof a === "number" && typeof b === "number" ? a - b : byName(a, b));
      });
      for (const row of this.rows) this.body.append(row, ...(this.details.has(row) ? [this.details.get(row)] : []));
      this.update();
    }

    addControls() {
      const label = `Find ${this.noun}`;
      this.search = element("input", { type: "search", placeholder: label, ariaLabel: label });
      this.search.oninput = () => this.update();
      this.status = element("output", {});
      this.more = button("", () => this.toggleLength());
      this.more.className = "more";
      const controls = element("div", { className: "controls" }, this.search, this.status);
      if (this.details.size) {
        controls.append(
          button("Open all", () => this.openAll()),
          button("Close all", () => this.setOpen(this.rows, false)),
        );
      }
      this.listing.before(controls);
      this.listing.after(this.more);
      if (this.details.size > LONG) {
        const note = `Only opened ${this.noun} are printed in detail. For all of them, choose "Open all" before printing.`;
        this.paperNote = element("p", { className: "caption paper" }, note);
        this.more.after(this.paperNote);
      }
      this.update();
    }

    isOpen(row) {
      return row.classList.contains("open");
    }

    setOpen(rows, open) {
      for (const row of rows) {
        row.classList.toggle("open", open);
        row.querySelector("button").ariaExpanded = open;
        const waiting = open && this.details.get(row).querySelector("template");
        if (waiting) waiting.replaceWith(waiting.content);
      }
      this.update();
      dispatchEvent(new Event("detailstoggled"));
    }

    openAll() {
      this.showsAll = true;
      this.setOpen(this.matching, true);
    }

    // More rows appear below those being read. With fewer, the button stays where it was on the screen.
    toggleLength() {
      const [top, scrolled] = [this.more.getBoundingClientRect().top, scrollY];
      this.showsAll = !this.showsAll;
      this.update();
      if (this.showsAll) {
        scrollTo(scrollX, scrolled);
        this.matching[SHOWN].querySelector("button")?.focus({ preventScroll: true });
      } else scrollBy(0, this.more.getBoundingClientRect().top - top);
    }

    reveal(row) {
      this.search.value = "";
      this.showsAll ||= this.rows.indexOf(row) >= SHOWN;
      this.setOpen([row], true);
      row.scrollIntoView();
      row.querySelector("button").focus({ preventScroll: true });
    }

    update() {
      if (!this.search) return;
      const words = searchable(this.search.value).split(" ").filter(Boolean);
      const textOf = (row) => searchable(row.dataset.name ?? row.textContent);
      this.matching = words.length ? this.rows.filter((row) => words.every((word) => textOf(row).includes(word))) : this.rows;
      const isLong = this.matching.length > LONG;
      const shown = new Set(isLong && !this.showsAll ? this.matching.slice(0, SHOWN) : this.matching);
      for (const row of this.rows) row.classList.toggle("away", !shown.has(row));

      const [found, all] = [this.matching, this.rows].map((rows) => rows.length.toLocaleString("en"));
      this.status.value = shown.size < this.rows.length ? `${shown.size.toLocaleString("en")} of ${all} shown` : "";
      if (!shown.size) this.status.value = "Nothing matches";
      this.more.hidden = !isLong;
      this.more.textContent = this.showsAll ? "Show fewer rows" : `Show all ${found} ${this.noun}`;
      if (this.paperNote) this.paperNote.hidden = this.rows.every((row) => this.isOpen(row));
    }

    // A table that is wider than the page scrolls by keyboard too. One that fits keeps its header in view.
    markScrolling() {
      const { listing } = this;
      const fits = listing.firstElementChild.offsetWidth <= listing.clientWidth + 1;
      listing.classList.toggle("fits", fits);
      listing.role = fits ? "group" : "region";
      if (fits) listing.removeAttribute("tabindex");
      else listing.tabIndex = 0;
    }
  }

  const tables = [...document.querySelectorAll(".listing")].map((listing) => new Table(listing));
  document.documentElement.classList.add("ready");

  function follow(hash) {
    const row = document.getElementById(hash.slice(1));
    tables.find((table) => table.details.has(row))?.reveal(row);
  }

  follow(location.hash);
  addEventListener("hashchange", () => follow(location.hash));
  // The address does not change when the same link is followed twice.
  addEventListener("click", ({ target }) => target.closest("a")?.hash === location.hash && follow(location.hash));

  // Paper shows what the screen folds away, unless that would be the details of very many classes.
  const restore = [];
  addEventListener("beforeprint", () => {
    for (const details of document.querySelectorAll("details:not([open])")) {
      details.open = true;
      restore.push(() => (details.open = false));
    }
    for (const table of tables.filter(({ details }) => details.size)) {
      const closed = table.details.size <= LONG ? table.rows.filter((row) => !table.isOpen(row)) : [];
      table.setOpen(closed, true);
      for (const row of table.rows) row.classList.remove("away");
      restore.push(() => table.setOpen(closed, false));
    }
  });
  addEventListener("afterprint", () => restore.splice(0).forEach((undo) => undo()));
}
