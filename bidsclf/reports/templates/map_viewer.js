// Three orthogonal slices of a map over the template. Volumes are gzipped bytes in C order.
(async () => {
  const root = document.getElementById("map-viewer");
  const { shape, origin, spacing, steps, regions } = JSON.parse(root.dataset.details);
  const chooser = root.querySelector("select");
  const floor = root.querySelector("input");
  const strides = [shape[1] * shape[2], shape[2], 1];
  const ZOOM = 4;
  const planes = [[1, 2, "P", "A"], [0, 2, "L", "R"], [0, 1, "L", "R"]].map(([across, up, ...sides], index) => (
    { across, up, sides, canvas: root.querySelectorAll(".planes canvas")[index] }
  ));

  function unpack(text) {
    const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
    return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
  }

  const backdrop = new Uint8Array(await unpack(root.dataset.backdrop));
  const labels = new Uint16Array(await unpack(root.dataset.labels));
  let layer, point;

  const indexOf = (voxel) => voxel.reduce((index, along, axis) => index + along * strides[axis], 0);
  const valueOf = (code) => String(Number((code / steps * layer.largest).toPrecision(2)));
  const colourOf = (code) => layer.colours.subarray(4 * (code + steps), 4 * (code + steps + 1));

  function drawPlane({ across, up, sides, canvas }) {
    const [width, height] = [shape[across], shape[up]];
    const image = new ImageData(width, height);
    const corner = indexOf(point) - point[across] * strides[across] - point[up] * strides[up];
    const least = Math.max(floor.valueAsNumber, 1);
    for (let pixel = 0; pixel < width * height; pixel++) {
      const index = corner + (pixel % width) * strides[across] + (height - 1 - Math.floor(pixel / width)) * strides[up];
      const [code, grey] = [layer.voxels[index], backdrop[index]];
      image.data.set(Math.abs(code) >= least ? colourOf(code) : [grey, grey, grey, 255], 4 * pixel);
    }
    const small = new OffscreenCanvas(width, height);
    small.getContext("2d").putImageData(image, 0, 0);
    const context = canvas.getContext("2d");
    context.imageSmoothingEnabled = false;
    context.drawImage(small, 0, 0, canvas.width, canvas.height);
    context.fillStyle = "#1c273380";
    context.fillRect((point[across] + 0.5) * ZOOM, 0, 1, canvas.height);
    context.fillRect(0, (height - point[up] - 0.5) * ZOOM, canvas.width, 1);
    context.font = "bold 20px sans-serif";
    context.fillText(sides[0], 6, 24);
    context.fillText(sides[1], canvas.width - 20, 24);
  }

  function draw() {
    planes.forEach(drawPlane);
    const code = layer.voxels[indexOf(point)];
    root.querySelector(".floor").textContent = valueOf(floor.valueAsNumber);
    root.querySelector("output").textContent = [
      `MNI ${point.map((along, axis) => origin[axis] + along * spacing).join(", ")} mm`,
      regions[labels[indexOf(point)]],
      code ? `${layer.unit} ${valueOf(code)}` : "not in this map",
    ].join(" \u00b7 ");
  }

  function drawScale(lowest) {
    const [low, bar, high] = root.querySelector(".scale").children;
    const colours = layer.colours.slice(4 * (lowest + steps));
    bar.width = colours.length / 4;
    bar.getContext("2d").putImageData(new ImageData(colours, bar.width), 0, 0);
    [low.textContent, high.textContent] = [valueOf(lowest), valueOf(steps)];
  }

  async function choose() {
    const option = chooser.selectedOptions[0];
    const { unit, largest, signed, peak } = option.dataset;
    const [voxels, colours] = await Promise.all([option.dataset.voxels, option.dataset.colours].map(unpack));
    if (!option.selected) return;
    layer = { unit, largest, voxels: new Int8Array(voxels), colours: new Uint8ClampedArray(colours) };
    point = strides.map((stride, axis) => Math.floor(peak / stride) % shape[axis]);
    drawScale(Number(signed) ? -steps : 0);
    draw();
  }

  function moveTo({ across, up }, ...position) {
    [across, up].forEach((axis, which) => {
      point[axis] = Math.min(Math.max(Math.floor(position[which]), 0), shape[axis] - 1);
    });
    draw();
  }

  function listen(plane) {
    const { across, up, canvas } = plane;
    function follow(event) {
      if (!event.buttons) return;
      const box = canvas.getBoundingClientRect();
      const [right, above] = [(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height];
      moveTo(plane, right * shape[across], above * shape[up]);
    }
    canvas.addEventListener("pointerdown", follow);
    canvas.addEventListener("pointermove", follow);
    canvas.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] }[event.key];
      if (!step) return;
      event.preventDefault();
      moveTo(plane, point[across] + step[0], point[up] + step[1]);
    });
  }

  for (const { across, up, canvas } of planes) {
    Object.assign(canvas, { width: shape[across] * ZOOM, height: shape[up] * ZOOM });
    canvas.style.flex = `${shape[across]} 1 0`;
  }
  await choose();
  planes.forEach(listen);
  chooser.addEventListener("change", choose);
  floor.addEventListener("input", draw);
})();
