// The midsagittal view of the mouth. Points are [x, z] in mm, in the display frame of anatomy.py.
// Only the sensor positions are data; the outlines are interpolated around them.

const TONGUE_SENSORS = ["tongue_tip", "tongue_mid", "tongue_back"];
// Without a jaw sensor, the jaw moves by this fraction of the lower lip's displacement.
const JAW_TO_LIP_RATIO = 0.6;
// A coordinate beyond every edge of the drawing.
const OFFSCREEN = 100;
// The CSS class of each shape, from back to front.
const SHAPE_CLASSES = {
  tongue: "tongue",
  pharynx: "tissue",
  lowerTooth: "tooth",
  upperTooth: "tooth",
  jaw: "tissue",
  head: "tissue",
  upperLip: "lip",
  lowerLip: "lip",
};

const translate = ([x, z], dx, dz) => [x + dx, z + dz];
const formatPoint = ([x, z]) => `${x.toFixed(2)} ${(-z).toFixed(2)}`;

// Returns an SVG path through `points`. Control points scale with each segment, so short ones do
// not loop.
function buildSpline(points) {
  const getDistance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  function formatControlPoint(index, neighborIndex) {
    const [previous, point, next] = [index - 1, index, index + 1].map(
      (i) => points[i] ?? points[index],
    );
    const scale =
      ((neighborIndex - index) * getDistance(point, points[neighborIndex])) /
      (3 * getDistance(previous, next) || 1);
    return formatPoint(
      translate(point, scale * (next[0] - previous[0]), scale * (next[1] - previous[1])),
    );
  }
  const segments = points
    .slice(1)
    .map(
      (end, i) =>
        `C${formatControlPoint(i, i + 1)} ${formatControlPoint(i + 1, i)} ${formatPoint(end)}`,
    );
  return `M${formatPoint(points[0])}${segments.join("")}`;
}

const buildClosedSpline = (points, ...corners) =>
  `${buildSpline(points)}${corners.map((point) => `L${formatPoint(point)}`).join("")}Z`;

// Returns points from the sensor, around the lip's edge, to its inner side. The upper lip's
// thickness is negative.
const getLipContour = (sensor, thickness) => [
  sensor,
  translate(sensor, 1.2, 0.5 * thickness),
  translate(sensor, -3, thickness),
  translate(sensor, -8.5, 0.75 * thickness),
];

const buildLipShape = (sensor, thickness) =>
  buildClosedSpline([
    ...getLipContour(sensor, thickness),
    translate(sensor, -6, 0.25 * thickness),
    sensor,
  ]);

// Returns points from under the tongue tip, over the sensors, to the start of the tongue root.
function getTongueContour(pose) {
  const sensors = TONGUE_SENSORS.map((name) => pose[name]).filter(Boolean);
  if (sensors.length < 2) return [];
  const [front, back] = [sensors[0], sensors.at(-1)];
  const tipLength = clamp(-3 - front[0], 2, 8); // The tip stays behind the incisors.
  return [
    translate(front, tipLength - 3, -11),
    translate(front, tipLength, -4.5),
    ...sensors,
    translate(back, -12, -6),
  ];
}

function getJawDisplacement(anatomy, pose) {
  if (pose.jaw && anatomy.closedJaw)
    return translate(pose.jaw, -anatomy.closedJaw[0], -anatomy.closedJaw[1]);
  const dz = JAW_TO_LIP_RATIO * Math.min(0, pose.lower_lip[1] + anatomy.lowerLipThickness);
  return [0.3 * dz, dz];
}

// Returns the SVG path of each of SHAPE_CLASSES for `pose`, which maps sensor names to points.
function buildShapes(anatomy, pose) {
  const { upperLipThickness, lowerLipThickness, palate, tongueRootX } = anatomy;
  const [upper, lower] = [pose.upper_lip, pose.lower_lip];
  const pharynxX = Math.min(tongueRootX - 11, palate.at(-1)[0] - 10);
  const [noseZ, chinZ, velum] = [upperLipThickness + 12, -lowerLipThickness - 22, palate.at(-1)];
  const [dx, dz] = getJawDisplacement(anatomy, pose);
  const moveWithJaw = (x, z, weight = 1) => [x + weight * dx, z + weight * dz];

  const tongue = getTongueContour(pose);
  const tongueRoot = tongue.length
    ? [
        [(tongue.at(-1)[0] - 6 + tongueRootX) / 2, Math.min(-14, tongue.at(-1)[1] - 11)],
        [tongueRootX, -36],
        [tongueRootX + 4, -52],
      ]
    : [];
  const frenulum = tongue.length && [
    Math.min(dx - 14, 0.7 * tongue[0][0] + 0.3 * (dx - 14) - 2),
    0.7 * (dz - 24) + 0.3 * tongue[0][1],
  ];
  const nose = [
    [9, 80],
    [17, noseZ + 30],
    [29, noseZ + 11],
    [28, noseZ + 3.5],
    [15, noseZ],
  ];
  const alveolarRidge = [
    [1.5, 9],
    [-3, (9 + palate[0][1]) / 2],
  ];
  const uvula = [
    translate(velum, -4, -6),
    translate(velum, -7, -3),
    translate(velum, -5, 8),
    translate(velum, 8, 19),
  ];
  const mouthFloor = [
    [tongueRootX + 7, -OFFSCREEN],
    [tongueRootX + 4, -52],
    moveWithJaw(-32, -36, 0.5),
    moveWithJaw(-14, -24),
    moveWithJaw(-7, -13),
    moveWithJaw(-0.5, -13),
  ];
  const chin = [
    moveWithJaw(7, chinZ),
    moveWithJaw(2, chinZ - 11),
    moveWithJaw(-18, chinZ - 15, 0.6),
    [-32, chinZ - 21],
    [-38, -OFFSCREEN],
  ];
  const pharynx = [
    [pharynxX + 22, 80],
    [pharynxX + 4, 42],
    [pharynxX - 2, 10],
    [pharynxX - 1, -30],
    [pharynxX + 3, -OFFSCREEN],
  ];
  return {
    pharynx: buildClosedSpline(pharynx, [-2 * OFFSCREEN, -OFFSCREEN], [-2 * OFFSCREEN, 80]),
    tongue: tongue.length
      ? buildClosedSpline(
          [moveWithJaw(-12, -30), frenulum, ...tongue, ...tongueRoot],
          [-20, chinZ - 5],
        )
      : "",
    lowerTooth: buildClosedSpline(
      [
        [-1, -16],
        [-0.5, -8],
        [-2.5, -0.5],
        [-5, -8],
        [-7, -16],
      ].map(([x, z]) => moveWithJaw(x, z)),
    ),
    upperTooth: buildClosedSpline([
      [0.5, 12],
      [2.2, 5],
      [1, -2],
      [-2.5, 4],
      [-6, 11],
    ]),
    jaw: buildClosedSpline([
      ...mouthFloor,
      ...getLipContour(lower, lowerLipThickness).toReversed(),
      translate(lower, -3.5, -6),
      ...chin,
    ]),
    head: buildClosedSpline([
      ...nose,
      translate(upper, -0.3, 4),
      ...getLipContour(upper, -upperLipThickness),
      ...alveolarRidge,
      ...palate,
      ...uvula,
      translate(velum, 24, 40),
      [-30, 80],
    ]),
    upperLip: buildLipShape(upper, -upperLipThickness),
    lowerLip: buildLipShape(lower, lowerLipThickness),
  };
}

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

class Mouth {
  // `anatomy` is the result of Anatomy.serialize in anatomy.py.
  constructor(svg, anatomy, bandDeviations) {
    Object.assign(this, { anatomy, bandDeviations });
    const addElement = (tag, attributes) =>
      setAttributes(svg.appendChild(document.createElementNS(svg.namespaceURI, tag)), attributes);
    const addMarkers = (tag, attributes) =>
      anatomy.sensors.map((sensor) => [
        sensor,
        addElement(tag, { "data-sensor": sensor, ...attributes }),
      ]);
    this.shapes = Object.entries(SHAPE_CLASSES).map(([name, className]) => [
      name,
      addElement("path", { class: className, "data-shape": name }),
    ]);
    this.overlayContour = addElement("path", { class: "overlay-contour" });
    this.bandMarkers = addMarkers("ellipse", { class: "band" });
    this.overlayMarkers = addMarkers("circle", { class: "overlay", r: 1.1 });
    this.trackMarkers = addMarkers("circle", { class: "track", r: 1.5 });
    addElement("path", { class: "scale", d: "M22 61h10" });
    addElement("text", { x: 27, y: 58.5, "text-anchor": "middle" }).textContent = "10 mm";
    this.drawShapes(anatomy.restPose);
  }

  // Returns the display position of each sensor of `track` that is not missing at `time`.
  getPose(track, time) {
    const { rotation, translation } = this.anatomy;
    const [cosine, sine] = [Math.cos(rotation), Math.sin(rotation)];
    const pose = {};
    for (const sensor of track ? this.anatomy.sensors : []) {
      const [x, z] = ["x", "z"].map((axis) => track.interpolate(`${sensor}_${axis}`, time));
      if (Number.isFinite(x + z))
        pose[sensor] = translate([cosine * x - sine * z, sine * x + cosine * z], ...translation);
    }
    return pose;
  }

  drawShapes(pose) {
    const paths = buildShapes(this.anatomy, pose);
    for (const [name, element] of this.shapes) element.setAttribute("d", paths[name]);
  }

  moveMarker(element, point) {
    element.style.visibility = point ? "" : "hidden";
    if (point)
      element.setAttribute(
        "transform",
        `translate(${formatPoint(point)}) rotate(${(-180 * this.anatomy.rotation) / Math.PI})`,
      );
  }

  // A missing sensor has no marker, and its articulator is drawn in its median position.
  draw({ track, overlay }, time) {
    const [pose, overlayPose] = [this.getPose(track, time), this.getPose(overlay, time)];
    this.drawShapes({ ...this.anatomy.restPose, ...pose });
    const lips = [
      [overlayPose.upper_lip, -this.anatomy.upperLipThickness],
      [overlayPose.lower_lip, this.anatomy.lowerLipThickness],
    ];
    const contours = [
      ...lips.filter(([sensor]) => sensor).map((lip) => getLipContour(...lip)),
      getTongueContour(overlayPose),
    ];
    this.overlayContour.setAttribute(
      "d",
      contours
        .filter((points) => points.length)
        .map(buildSpline)
        .join(""),
    );
    for (const [sensor, element] of this.trackMarkers) this.moveMarker(element, pose[sensor]);
    for (const [sensor, element] of this.overlayMarkers)
      this.moveMarker(element, overlayPose[sensor]);
    for (const [sensor, element] of this.bandMarkers) {
      const [rx, ry] = ["x", "z"].map(
        (axis) => this.bandDeviations * track.interpolate(`${sensor}_${axis}`, time, "deviations"),
      );
      this.moveMarker(element, rx + ry > 0 && pose[sensor]);
      if (rx + ry > 0) setAttributes(element, { rx, ry });
    }
  }
}
