// The painting page: tools, classes and status, on the viewer.

const TOOLS = {
  brush: ['Brush', 'b', 'Drag to paint'],
  patch: ['Patch', 'p', 'Click to fill a flat patch'],
  region: ['Region', 'r', 'Click to fill a connected region of one class'],
  erase: ['Erase', 'e', 'Drag to erase strokes'],
  turn: ['Turn', 't', ''],
};
const KEYS = '1-9 class · [ ] brush size · S surface · N least sure · Ctrl+Z undo';

const viewer = new Viewer(content.scene, n => fetch(`blob/${n}`).then(r => r.arrayBuffer()));
const link = new Link({state: takeState, status: showStatus, refusal: t => viewer.notify(t)});
const classes = [];
let state = null, chosen = null, tool = 'brush', stroke = null, visited = 0;

const group = () => viewer.shown.map(mesh => mesh.index);
const placeOf = id => classes.findIndex(entry => entry.id === id);
const seen = () => ({group: group(), step: state.step});

function takeState(next, buffer, start) {
  if (next.step !== state?.step) visited = 0;
  const areNew = JSON.stringify(next.classes) !== JSON.stringify(state?.classes);
  state = next;
  const hidden = new Set(classes.filter(entry => entry.hidden).map(entry => entry.id));
  classes.splice(0, Infinity, ...state.classes.map(x => ({...x, hidden: hidden.has(x.id)})));
  if (placeOf(chosen) < 0) chosen = classes[0]?.id ?? null;
  viewer.legend.selected = placeOf(chosen);
  if (start < buffer.byteLength) {
    for (const {values, faces} of link.group.map(i => viewer.meshes[i])) {
      values.own = new Int16Array(buffer, start, faces);
      values.label = new Int16Array(buffer, start + 2 * faces, faces);
      values.confidence = new Float32Array(buffer, start + 4 * faces, faces);
      start += 8 * faces;
    }
    link.drawEdits();
    stroke?.draw();
    viewer.refresh();
  } else if (areNew) viewer.refresh();
}

// Painting

class Stroke {
  constructor(id, event) {
    Object.assign(this, {id, last: event, faces: new Map()});
    this.extend(event);
  }

  extend(event) {
    const {clientX, clientY} = this.last, place = placeOf(this.id);
    this.last = event;
    const under = viewer.facesUnder(event.clientX, event.clientY, brush.radius, clientX, clientY);
    for (const [mesh, faces] of under) {
      if (!this.faces.has(mesh)) this.faces.set(mesh, new Set());
      for (const face of faces) {
        this.faces.get(mesh).add(face);
        mesh.values.own[face] = place;
      }
      viewer.refresh(mesh, faces);
    }
  }

  draw() {
    const place = placeOf(this.id);
    for (const [mesh, faces] of this.faces) for (const face of faces) mesh.values.own[face] = place;
  }

  send() {
    if (!this.faces.size) return;
    const group = [...this.faces.keys()].map(mesh => mesh.index);
    const faces = [...this.faces.values()].map(set => [...set]);
    link.send('paint', {class: this.id, group, faces}, () => this.draw());
  }
}

function mayPaint() {
  if (!viewer.shown.every(mesh => mesh.values.own) || link.isLost || state.hasEnded) return false;
  viewer.notify(chosen === null ? 'Name a class first.' : '');
  if (chosen === null) nameInput.focus();
  if (chosen !== null && viewer.layer === 'Surface') viewer.showLayer('Labels');
  return chosen !== null;
}

const brush = {
  radius: 12,
  down(event) {
    if (mayPaint()) stroke = new Stroke(tool === 'erase' ? -1 : chosen, event);
  },
  move(event) { stroke?.extend(event); },
  up() {
    stroke?.send();
    stroke = null;
  },
  cancel() {
    stroke = null;
    link.watch(group());
  },
};

const bucket = {
  down() {},
  move() {},
  cancel() {},
  up(event) {
    const hit = mayPaint() && viewer.pick(event.clientX, event.clientY);
    if (hit) link.send(tool, {class: chosen, mesh: hit.mesh.index, face: hit.face, ...seen()});
  },
};

function setTool(name) {
  brush.up();
  tool = name;
  viewer.tool = {brush, erase: brush, patch: bucket, region: bucket, turn: null}[name];
  for (const [key, button] of Object.entries(toolButtons)) button.ariaPressed = key === name;
  const camera = `${name === 'turn' ? 'drag' : 'right drag'} turns · Shift+drag pans · wheel zooms`;
  viewer.setHelp([TOOLS[name][2], camera, KEYS].filter(Boolean).join(' · '));
}

function setRadius(radius) {
  sizeInput.value = radius;
  brush.radius = sizeInput.valueAsNumber;
}

// Classes

function choose(place) {
  if (!classes[place]) return;
  chosen = classes[place].id;
  viewer.legend.selected = place;
  if (['erase', 'turn'].includes(tool)) setTool('brush');
}

async function addClass(event) {
  event.preventDefault();
  const name = nameInput.value;
  nameInput.value = '';
  viewer.notify('');
  const added = await link.send('add', {name});
  if (!added) nameInput.value ||= name;
}

function renameClass() {
  const name = prompt('The new name of the class', classes[placeOf(chosen)].name);
  if (name !== null) link.send('rename', {class: chosen, name});
}

function deleteClass() {
  viewer.notify(`Deleted ${classes[placeOf(chosen)].name}. Undo brings it back.`);
  link.send('delete', {class: chosen});
}

// History, review and acceptance

async function travel(direction) {
  if (stroke) return;
  const meshes = await link.send(direction) ?? [];
  const unseen = meshes.map(i => viewer.meshes[i]).filter(mesh => !viewer.shown.includes(mesh));
  viewer.notify(unseen.length ? `That step was on ${unseen[0].name}.` : '');
}

function flyToDoubt() {
  const {mesh, point, radius, normal, kind} = state.doubts[visited++ % state.doubts.length];
  // A scan's normals are rough, and its view from below or from the ground is blocked.
  const side = kind === 'scene' ? add(normal, viewer.camera.up, 1.5) : normal;
  viewer.flyTo(viewer.meshes[mesh], point, 3 * radius, side);
}

function saveStatus() {
  const count = link.unsaved.length, edits = `${count} ${count === 1 ? 'edit is' : 'edits are'}`;
  if (state?.hasEnded && !count) return ['ended', 'Saved. Labelling has ended; you can close this tab.'];
  if (link.isLost || state?.hasEnded) {
    const saved = count ? `${edits} not saved.` : 'All edits are saved.';
    return ['failed', `The server is gone. ${saved} Run the command again, and use its new page.`];
  }
  if (link.failure) return ['failed', `${edits} not saved: ${link.failure}. Trying again…`];
  return count ? ['saving', 'Saving…'] : ['saved', 'All strokes are saved.'];
}

function completionStatus() {
  const all = key => group().every(i => state[key][i]);
  if (all('settled')) return ['accepted', state.isWritten ? `Accepted, and written to ${content.folder}.` : 'Accepted; writing…'];
  if (state.activity) return ['busy', `${state.activity}… You can paint already.`];
  if (!state.isCurrent || link.unsaved.length || link.unseen.length) return ['busy', 'Completing…'];
  if (!viewer.shown.some(mesh => mesh.values.label.some(place => place >= 0))) {
    return ['empty', classes.length ? 'Paint a few strokes of each class.' : 'Name your classes.'];
  }
  return ['current', all('accepted')
    ? 'Changed since you accepted. Your strokes count; accept again for the rest.'
    : 'Not accepted: only your strokes count.'];
}

function showStatus() {
  const {dataset} = document.body;
  [dataset.saved, saveLine.textContent] = saveStatus();
  if (!state || !viewer.shown.every(mesh => mesh.values.own)) return;
  link.unseen = link.unseen.filter(edit => edit.version > state.version);
  [dataset.completion, completionLine.textContent] = completionStatus();
  problemLine.textContent = state.problems.join('\n');
  const done = state.accepted.filter(Boolean).length, isOver = link.isLost || state.hasEnded;
  countLine.textContent = state.accepted.length > viewer.shown.length
    ? `${done} of ${state.accepted.length} meshes are accepted.` : '';
  const enabled = {
    undo: state.canUndo, redo: state.canRedo, rename: chosen !== null, delete: chosen !== null,
    doubt: state.doubts.length, accept: dataset.completion === 'current', finish: true,
  };
  for (const [id, isOn] of Object.entries(enabled)) buttons[id].disabled = isOver || !isOn;
}

// The controls

const button = (text, title, onclick) => element('button', {type: 'button', title, onclick}, text);
const row = (...children) => element('div', {className: 'row'}, ...children);
const line = (id, role = 'status') => element('p', {id, role});

const toolButtons = Object.fromEntries(Object.entries(TOOLS).map(([name, [text, key, help]]) =>
  [name, button(text, `${help || 'Drag to turn'} (${key.toUpperCase()})`, () => setTool(name))]));
const buttons = {
  undo: button('Undo', 'Ctrl+Z', () => travel('undo')),
  redo: button('Redo', 'Ctrl+Y', () => travel('redo')),
  rename: button('Rename', 'Rename the chosen class', renameClass),
  delete: button('Delete', 'Delete the chosen class and its strokes', deleteClass),
  doubt: button('Least sure', 'Fly to the next place that needs a stroke (N)', flyToDoubt),
  accept: button('Accept', 'Take all labels on the screen for truth', () => link.send('accept', seen())),
  finish: button('Finish', 'End the command', finish),
};
const sizeInput = element('input', {
  type: 'range', min: 1, max: 80, value: brush.radius, ariaLabel: 'Brush size',
  oninput: () => setRadius(sizeInput.value),
});
const nameInput = element('input', {placeholder: 'New class', ariaLabel: 'New class', required: true});
const [saveLine, completionLine, countLine] = ['saved', 'completion', 'count'].map(id => line(id));
const problemLine = line('problems', 'alert');

function finish() {
  const isOpen = document.body.dataset.completion === 'current';
  if (!isOpen || confirm('This completion is not accepted. Finish all the same?')) link.send('finish');
}

viewer.tools.append(
  element('div', {className: 'tabs'}, ...Object.values(toolButtons)),
  row(sizeInput, buttons.undo, buttons.redo),
);
viewer.panel.append(
  element('form', {className: 'row', onsubmit: addClass}, nameInput, element('button', {}, 'Add')),
  row(buttons.rename, buttons.delete),
  row(buttons.doubt, buttons.accept, buttons.finish),
  completionLine, countLine, saveLine, problemLine,
);

addEventListener('keydown', event => {
  if (event.target === nameInput || event.altKey) return;
  const key = event.key.toLowerCase();
  const actions = event.ctrlKey || event.metaKey ? {
    z: () => travel(event.shiftKey ? 'redo' : 'undo'),
    y: () => travel('redo'),
  } : {
    ...Object.fromEntries(Object.entries(TOOLS).map(([name, [, k]]) => [k, () => setTool(name)])),
    ...Object.fromEntries([...'123456789'].map((k, place) => [k, () => choose(place)])),
    '[': () => setRadius(Math.floor(brush.radius / 1.3)),
    ']': () => setRadius(Math.ceil(brush.radius * 1.3)),
    n: () => buttons.doubt.click(),
    s: () => viewer.showLayer(viewer.layer === 'Surface' ? 'Labels' : 'Surface'),
  };
  if (Object.hasOwn(actions, key)) {
    event.preventDefault();
    actions[key]();
  }
});
addEventListener('beforeunload', event => link.unsaved.length && event.preventDefault());

viewer.setLayers([
  {name: 'Labels', values: 'label', own: 'own', classes},
  {name: 'Strokes', values: 'own', own: 'own', classes},
  {name: 'Confidence', values: 'confidence'},
  {name: 'Surface'},
]);
viewer.legend.onselect = choose;
viewer.onshow = () => link.watch(group());
setTool('brush');
showStatus();
await viewer.start();
