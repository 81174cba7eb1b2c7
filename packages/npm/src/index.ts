// A typed client of the gleaner program. Each method is one command, and decides nothing itself.

import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { answerOf, call, type Exit, GleanerError, type Launch, type Limits } from "./program.js";
import type { Boot } from "./types/boot.js";
import type { Diagnosis } from "./types/doctor.js";
import type { Log } from "./types/log.js";
import type { Pin } from "./types/pin.js";
import type { Item, Report } from "./types/report.js";
import type { Restoration } from "./types/restore.js";
import type { Session } from "./types/session.js";
import type { Settings as Configuration } from "./types/settings.js";
import type { Setup } from "./types/setup.js";
import type { Shelf } from "./types/shelf.js";
import type { Dropped } from "./types/shelf-drop.js";
import type { Undo } from "./types/undo.js";

export { type Exit, type FailureKind, GleanerError, type Limits, programPath } from "./program.js";
export type { Boot, Item, Report, Restoration, Session };

type OneOrMore = string | readonly string[];

export interface Settings extends Launch {
  /** Files that add your stores and places to the user's config. */
  with?: readonly string[];
  /** A file to read instead of the user's config. */
  config?: string;
}

/** The options of `gleaner session start`. */
export interface Lease {
  tree?: string;
  branch?: OneOrMore;
  check?: string;
  ttl?: string;
  image?: string;
  id?: string;
}

export interface Holder {
  /** The process whose life shows that the session runs. By default it is this one. */
  pid?: number;
}

/** The options that change what may go. */
export interface Rules {
  olderThan?: string;
  checkouts?: boolean;
  allBranches?: boolean;
  allTrees?: boolean;
  shelve?: boolean;
  history?: boolean;
  historyOlderThan?: string;
  logs?: boolean;
  caches?: boolean;
  trim?: boolean;
  offline?: boolean;
}

/** The options that `gleaner scan` and `gleaner apply` share. */
export interface Selection extends Rules {
  only?: readonly Item["kind"][];
  free?: string;
}

export interface RestoreOptions {
  dryRun?: boolean;
  installOnly?: boolean;
  noRebuild?: boolean;
  forget?: boolean;
}

export interface SetupOptions {
  dryRun?: boolean;
  remove?: boolean;
  noWatch?: boolean;
  keepFree?: string;
  budget?: string;
  allTrees?: boolean;
  shelve?: boolean;
}

/** The folders to consider, or `null` for everywhere. */
export type Where = OneOrMore | null;

export class Gleaner {
  readonly #settings: Settings;

  constructor(settings: Settings = {}) {
    this.#settings = settings;
  }

  /** The same client, whose calls are stopped after a time or by a signal. */
  within(limits: Limits): Gleaner {
    return new Gleaner({ ...this.#settings, ...limits });
  }

  /**
   * Holds a lease while `work` runs, and then ends it. A session that was paused meanwhile, or whose
   * work was aborted, stays resumable.
   */
  async session<T>(lease: Lease & Holder, work: (session: Session) => T | Promise<T>): Promise<T> {
    const session = await this.start(lease);
    return this.#holding(session.id, lease, () => work(session));
  }

  /**
   * Takes the lease again, restores the tree and runs the check; then does as `session` does.
   * If the restore or the check fails, this throws, and the session stays running until `end`.
   */
  async resume<T>(
    id: string,
    work: (restoration: Restoration) => T | Promise<T>,
    { pid = process.pid }: Holder = {},
  ): Promise<T> {
    const restoration = await this.run<Restoration>("session resume", { pid }, [id]);
    return this.#holding(id, { pid }, () => work(restoration));
  }

  async #holding<T>(id: string, { pid = process.pid }: Holder, work: () => T | Promise<T>) {
    const { timeoutMs: _, signal, ...settings } = this.#settings;
    const unlimited = new Gleaner(settings);
    try {
      return await work();
    } catch (error) {
      const { name, kind } = Object(error);
      if (signal?.aborted || name === "AbortError" || kind === "interrupted") {
        await unlimited.pause(id).catch((refusal: GleanerError) => {
          // The work has ended the session itself.
          if (refusal.kind !== "conflict") throw refusal;
        });
      }
      throw error;
    } finally {
      await unlimited.run("session end", { heldBy: pid }, [id]);
    }
  }

  /** Takes a lease, for a session that fits in no one scope. */
  start(lease: Lease & Holder): Promise<Session> {
    return this.run("session start", { ...lease, pid: lease.pid ?? process.pid });
  }

  add(id: string, more: { tree?: OneOrMore; branch?: OneOrMore }): Promise<Session> {
    return this.run("session add", more, [id]);
  }

  heartbeat(id: string): Promise<Session> {
    return this.run("session heartbeat", {}, [id]);
  }

  pause(id: string): Promise<Session> {
    return this.run("session pause", {}, [id]);
  }

  /** With `finished`, its work is over, so its trees do not wait for days. */
  end(id: string, options: { finished?: boolean } = {}): Promise<Session> {
    return this.run("session end", options, [id]);
  }

  /** What can go, and why the rest stays. Deletes nothing. */
  async scan(where: Where, selection: Selection = {}): Promise<Report> {
    return this.run("scan", selection, paths(where));
  }

  /** Removes without asking. With a `plan` from `scan`, removes nothing that it does not name. */
  async apply(where: Where, options: Selection & { plan?: Report } = {}): Promise<Report> {
    if (options.plan === undefined) return this.run("apply --yes", options, paths(where));
    const folder = resolve(await mkdtemp(join(tmpdir(), "gleaner-plan-")));
    try {
      const plan = join(folder, "plan.json");
      await writeFile(plan, JSON.stringify(options.plan));
      return await this.run("apply --yes", { ...options, plan }, paths(where));
    } finally {
      await rm(folder, { recursive: true });
    }
  }

  /** Removes worktrees without asking, whatever their age. Their own work is shelved. */
  async remove(
    trees: OneOrMore,
    options: { dryRun?: boolean; offline?: boolean } = {},
  ): Promise<Report> {
    return this.run("remove", asking(options), paths(trees));
  }

  /** Makes one unattended pass, as `gleaner watch --once` does. */
  async collect(where: Where): Promise<Report> {
    return this.run("watch --once", {}, paths(where));
  }

  async compact(
    where: Where,
    options: { dryRun?: boolean; checkouts?: boolean } = {},
  ): Promise<Report> {
    return this.run("compact", asking(options), paths(where));
  }

  why(path: string, options: Rules & { branch?: string } = {}): Promise<Report> {
    return this.run("why", options, [path]);
  }

  /** Brings back a path, a run, a branch or an entry of the shelf. */
  restore(name?: string, options: RestoreOptions = {}): Promise<Restoration> {
    return this.run("restore", options, optional(name));
  }

  undo(run?: string): Promise<Undo> {
    return this.run("undo --yes", {}, optional(run));
  }

  async pin(path: string, options: { branch?: string } = {}): Promise<Pin> {
    return (await this.run<{ pinned: Pin }>("pin", options, [path])).pinned;
  }

  async unpin(path: string, options: { branch?: string } = {}): Promise<Pin> {
    return (await this.run<{ unpinned: Pin }>("unpin", options, [path])).unpinned;
  }

  async pins(): Promise<Pin[]> {
    return (await this.run<{ pins: Pin[] }>("pin")).pins;
  }

  async sessions(): Promise<Session[]> {
    return (await this.run<{ sessions: Session[] }>("session list")).sessions;
  }

  shelf(): Promise<Shelf> {
    return this.run("shelf");
  }

  /** Deletes from the shelf for good, without asking. */
  shelfDrop(name?: string, options: { olderThan?: string } = {}): Promise<Dropped> {
    return this.run("shelf drop --yes", options, optional(name));
  }

  log(): Promise<Log> {
    return this.run("log");
  }

  receipt(run: string): Promise<Report> {
    return this.run("log", {}, [run]);
  }

  setup(options: SetupOptions = {}): Promise<Setup> {
    return this.run("setup", asking(options));
  }

  settings(): Promise<Configuration> {
    return this.run("config");
  }

  doctor(options: { offline?: boolean } = {}): Promise<Diagnosis> {
    return this.run("doctor", options);
  }

  schema(name: string): Promise<Record<string, unknown>> {
    return this.run("schema", {}, [name]);
  }

  /** Runs `command` with its project's folder in `GLEANER_CACHE_DIR`. */
  cacheRun(store: string, command: readonly string[], options: { root?: string } = {}) {
    return this.#call(["cache", "run", store], options, command);
  }

  /** Holds a lease for as long as `command` runs. */
  sessionRun(command: readonly string[], lease: Lease = {}) {
    return this.#call(["session", "run"], lease, command);
  }

  /** Collects one store, and lists what is left. */
  storeBoot(
    store: string,
    options: { newest?: number; dryRun?: boolean; timeout?: string } = {},
  ): Promise<Boot> {
    return this.run("store boot", options, [store]);
  }

  /** Runs any command with `--json`. The option `olderThan` becomes `--older-than`. */
  async run<T = unknown>(command: string, options: object = {}, operands: readonly string[] = []) {
    return answerOf(await this.#call(command.split(" "), options, operands)) as T;
  }

  async #call(command: string[], options: object, operands: readonly string[]): Promise<Exit> {
    const { config, with: added } = this.#settings;
    const named = [...flags({ json: true, config, with: added }), ...flags(options)];
    return call([...command, ...named, "--", ...operands], this.#settings);
  }
}

function asking(options: { dryRun?: boolean }): object {
  return { ...options, yes: !options.dryRun };
}

function optional(operand?: string): string[] {
  return operand === undefined ? [] : [operand];
}

/** A value is joined to its flag, so that it cannot be read as another. */
function flags(options: object): string[] {
  return Object.entries(options).flatMap(([name, given]) => {
    const flag = `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
    // To the program, no `--only` means every kind.
    if (name === "only" && given?.length === 0) throw new GleanerError("usage", "only is empty");
    const values = [given].flat().filter((value) => (value ?? false) !== false);
    return values.map((value) => (value === true ? flag : `${flag}=${value}`));
  });
}

/** To the program no path means everywhere, which a list that came out empty must never mean. */
function paths(where: Where): readonly string[] {
  if (where === null) return [];
  if (!where?.length) throw new GleanerError("usage", "no path is given", "null means everywhere");
  return [where].flat();
}
