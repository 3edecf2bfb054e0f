// Runs before a page's own scripts. It applies the locale's identity, and tracks the work that scripts schedule, so
// that a page with nothing scheduled can be captured without a fixed wait.
(languages) => {
  Object.defineProperty(Navigator.prototype, "languages", {get: () => languages});
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "SharedWorker"]) {
    delete window[name];
  }

  // A longer timer is not waited for.
  const MAX_TIMER_MILLISECONDS = 1000;
  // A timer that is nested this deep in other callbacks is taken for a loop, such as a clock.
  const LOOP_DEPTH = 2;
  const QUIET_MILLISECONDS = 50;
  const STEP_TIMEOUT_MILLISECONDS = 500;
  // A page may replace any global.
  const NativePromise = Promise;
  const nativeAddListener = addEventListener.bind(window);
  const nativeSetTimeout = setTimeout.bind(window);
  const nativeRequestFrame = requestAnimationFrame.bind(window);
  const nativeRequestIdle = requestIdleCallback.bind(window);

  const taskTables = [];
  let callbackDepth = 0;
  // Set by APIs whose completion cannot be observed here.
  let hasUntrackedWork = false;
  let isStopped = false;

  const markUntrackedWork = () => {
    hasUntrackedWork = true;
  };

  const interceptCalls = (owner, name, apply) => {
    if (owner?.[name]) owner[name] = new Proxy(owner[name], {apply});
  };

  const trackTasks = (scheduleNames, cancelNames) => {
    const tasks = new Map();
    taskTables.push({tasks, cancelTask: window[cancelNames[0]].bind(window)});
    for (const name of scheduleNames) {
      interceptCalls(window, name, (schedule, receiver, [callback, ...rest]) => {
        if (isStopped) return 0;
        if (typeof callback !== "function") {
          markUntrackedWork();
          return schedule.call(receiver, callback, ...rest);
        }
        const depth = callbackDepth;
        const runCallback = function (...values) {
          if (name !== "setInterval") tasks.delete(id);
          callbackDepth = depth + 1;
          try {
            return callback.apply(this, values);
          } finally {
            callbackDepth = 0;
          }
        };
        const id = schedule.call(receiver, runCallback, ...rest);
        tasks.set(id, {
          isDueSoon: !(rest[0] > MAX_TIMER_MILLISECONDS),
          isTimer: name === "setTimeout" && depth < LOOP_DEPTH,
        });
        return id;
      });
    }
    for (const name of cancelNames) {
      interceptCalls(window, name, (cancel, receiver, [id]) => {
        tasks.delete(Number(id));
        return cancel.call(receiver, id);
      });
    }
  };
  trackTasks(["setTimeout", "setInterval"], ["clearTimeout", "clearInterval"]);
  trackTasks(["requestAnimationFrame"], ["cancelAnimationFrame"]);
  trackTasks(["requestIdleCallback"], ["cancelIdleCallback"]);

  const untrackedFunctions = [
    [IDBFactory.prototype, "open"],
    [window.scheduler, "postTask"],
    ...["compile", "compileStreaming", "instantiate", "instantiateStreaming"].map((name) => [window.WebAssembly, name]),
  ];
  for (const [owner, name] of untrackedFunctions) {
    interceptCalls(owner, name, (...call) => (markUntrackedWork(), Reflect.apply(...call)));
  }
  window.Worker = new Proxy(Worker, {construct: (...call) => (markUntrackedWork(), Reflect.construct(...call))});
  // A script has started a navigation, which the crawler may not have seen yet.
  window.navigation?.addEventListener("navigate", (event) => event.destination.sameDocument || markUntrackedWork());

  // Resolves to whether `subscribe` called back in time.
  const waitForCallback = (subscribe) =>
    new NativePromise((resolve) => {
      subscribe(() => resolve(true));
      nativeSetTimeout(() => resolve(false), STEP_TIMEOUT_MILLISECONDS);
    });
  const getTextLength = () => document.body?.innerText.length ?? 0;

  // Watches the page for a frame and a short quiet period. Resolves to null while the page is loading.
  const observeActivity = async () => {
    if (document.readyState !== "complete") await waitForCallback((callback) => nativeAddListener("load", callback));
    if (document.readyState !== "complete") return null;
    const initialTextLength = getTextLength();
    const hasDrawnFrame = await waitForCallback(nativeRequestFrame);
    await waitForCallback((callback) => nativeSetTimeout(callback, QUIET_MILLISECONDS));
    const hasBecomeIdle = await waitForCallback(nativeRequestIdle);
    const dueTasks = taskTables.flatMap(({tasks}) => [...tasks.values()]).filter((task) => task.isDueSoon);
    const hasAnimation = document.getAnimations().some((animation) => animation.playState === "running");
    const hasFrames = document.querySelector("iframe") !== null;
    return {
      initialTextLength,
      finalTextLength: getTextLength(),
      hasTimer: dueTasks.some((task) => task.isTimer),
      hasOtherWork:
        dueTasks.length > 0 || hasUntrackedWork || hasAnimation || hasFrames || !hasDrawnFrame || !hasBecomeIdle,
    };
  };

  // Stops the page's scripts and erases what they have stored. Returns false if that is not possible.
  const resetPage = () => {
    if (hasUntrackedWork) return false;
    isStopped = true;
    for (const type of ["beforeunload", "pagehide", "unload", "visibilitychange"]) {
      nativeAddListener(type, (event) => event.stopImmediatePropagation(), {capture: true});
    }
    // This ends animations and frames.
    document.documentElement.remove();
    for (const {tasks, cancelTask} of taskTables) for (const id of tasks.keys()) cancelTask(id);
    localStorage.clear();
    sessionStorage.clear();
    window.name = "";
    return true;
  };

  Object.defineProperty(window, Symbol.for("vernacorpus"), {value: Object.freeze({observeActivity, resetPage})});
}
