"""The installed Python client, on the real program. Each test has a home of its own."""

import asyncio
import os
import pickle
import subprocess
import tempfile
import unittest
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from gleaner import AsyncGleaner, Gleaner, GleanerError

NOW = {"older_than": "0", "only": ["output"]}


class Client(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.home / "tmp").mkdir()
        env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": f"{self.home}/tmp"}
        env |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
        env["GLEANER_KEEP_FREE"] = "off"
        made = subprocess.check_output(["./project", self.home], env=env, text=True)
        self.tree = Path(made.strip())
        subprocess.check_output(["npm", "ci"], env=env, cwd=self.tree)
        self.modules = self.tree / "node_modules"
        self.gleaner = Gleaner(env=env, cwd=self.home, quiet=True)

    def sessions(self):
        return self.gleaner.sessions()

    @contextmanager
    def fails(self, kind):
        with self.assertRaises(GleanerError) as caught:
            yield caught
        self.assertEqual(caught.exception.kind, kind)

    def test_a_lease_is_this_process_s_and_ends_when_its_block_raises(self):
        with self.assertRaises(EOFError), self.gleaner.session(tree=self.tree, branch="task") as s:
            self.gleaner.add(s["id"], branch=["one", "two"])
            session = self.gleaner.heartbeat(s["id"])
            self.assertEqual((session["pid"], session["state"]), (os.getpid(), "running"))
            self.assertEqual(session["branches"], ["task", "one", "two"])
            raise EOFError
        self.assertEqual(self.sessions()[0]["state"], "ended")

    def test_only_a_session_that_ends_as_finished_shortens_the_wait(self):
        def due(finished):
            self.gleaner.end(self.gleaner.start(tree=self.tree)["id"], finished=finished)
            return self.gleaner.scan(self.tree, only=["output"])["items"][0]["due"]

        self.assertGreater(due(False), due(True))

    def test_apply_keeps_to_its_plan_and_restore_brings_the_output_back(self):
        plan = self.gleaner.scan([self.tree], **NOW)
        self.gleaner.apply(self.tree, plan={**plan, "items": []}, **NOW)
        self.assertTrue(self.modules.exists())
        self.gleaner.apply(str(self.tree), plan=plan, **NOW)
        self.assertFalse(self.modules.exists())
        self.assertEqual(self.gleaner.restore(self.tree)["outputs"][0]["outcome"], "rebuilt")
        self.assertTrue((self.modules / "price").exists())

    def test_a_paused_or_interrupted_session_stays_resumable_and_keeps_its_outputs(self):
        with self.gleaner.session(tree=self.tree) as session:
            self.gleaner.pause(session["id"])
        self.gleaner.apply(self.tree, **NOW)
        self.assertTrue(self.modules.exists())
        with self.assertRaises(KeyboardInterrupt), self.gleaner.resume(session["id"]):
            raise KeyboardInterrupt
        self.assertEqual(self.sessions()[0]["state"], "resumable")
        with self.gleaner.resume(session["id"], pid=os.getppid()):
            self.assertEqual(self.sessions()[0]["pid"], os.getppid())
        self.assertEqual(self.sessions()[0]["state"], "ended")

    def test_a_call_is_stopped_by_its_timeout_or_by_cancelling_its_task(self):
        with self.fails("interrupted"):
            self.gleaner.within(timedelta(seconds=0.3)).session_run(["sleep", "600"])

        async def cancel():
            gleaner, started = AsyncGleaner(self.gleaner), self.home / "started"

            async def work():
                async with gleaner.session(id="outer", tree=self.tree):
                    script = f"touch {started}; exec sleep 600"
                    await gleaner.session_run(["sh", "-c", script], id="inner")

            task = asyncio.create_task(work())
            while not started.exists() and not task.done():
                await asyncio.sleep(0.01)
            task.cancel()
            with self.assertRaises(asyncio.CancelledError):
                await task
            return {its["id"]: its["state"] for its in await gleaner.sessions()}

        states = asyncio.run(cancel())
        self.assertEqual((states["outer"], states["inner"]), ("resumable", "ended"))

    def test_each_command_has_a_method(self):
        gleaner = self.gleaner
        self.assertEqual(gleaner.collect(None)["items"], [])
        plan = gleaner.scan(self.tree, older_than=timedelta(0), free=1234)
        self.assertEqual(plan["totals"]["goal_bytes"], 1234)
        self.assertEqual([gleaner.pin(self.tree)], gleaner.pins())
        self.assertEqual(gleaner.why(self.modules)["items"][0]["reason"], "pinned")
        gleaner.unpin(self.tree)
        (self.tree / "notes.md").write_text("mine")
        self.assertEqual(gleaner.remove(self.tree, dry_run=True)["mode"], "plan")
        run = gleaner.remove(self.tree)["run"]
        self.assertEqual((gleaner.receipt(run)["run"], gleaner.log()["runs"][0]["run"]), (run, run))
        self.assertIn(str(self.tree), [its["path"] for its in gleaner.restore()["can_come_back"]])
        self.assertEqual(gleaner.undo()["run"], run)
        gleaner.remove(self.tree)
        name = gleaner.shelf()["entries"][0]["name"]
        self.assertEqual(gleaner.shelf_drop(name)["entries"][0]["name"], name)
        self.assertEqual(gleaner.compact(None, dry_run=True)["action"], "compact")
        self.assertEqual(gleaner.setup(dry_run=True, no_watch=True)["mode"], "plan")
        self.assertEqual(gleaner.settings()["schema"], 1)
        self.assertIn("items", gleaner.schema("report")["properties"])

    def test_cache_run_gives_the_command_s_own_output_and_status(self):
        script = 'echo "$GLEANER_CACHE_DIR"; exit 3'
        done = self.gleaner.cache_run("cortex", ["sh", "-c", script], root=self.tree)
        self.assertEqual(done.returncode, 3)
        self.assertIn(b"code-graphs", done.stdout)
        with self.fails("not-found"):
            self.gleaner.cache_run("none", ["true"])

    def test_only_none_means_everywhere(self):
        for where in ([], "", [""]):
            with self.fails("usage"):
                self.gleaner.apply(where, **NOW)
        with self.fails("usage"):
            self.gleaner.apply(self.tree, older_than="0", only=[])
        with self.assertRaises(GleanerError):
            self.gleaner.apply("--checkouts", **NOW)
        self.assertTrue(self.modules.exists())
        self.gleaner.apply(None, **NOW)
        self.assertFalse(self.modules.exists())

    def test_a_failure_has_the_program_s_kind_and_its_result_if_there_is_one(self):
        with self.fails("not-found") as caught:
            self.gleaner.end("-none")
        copy = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((copy.kind, copy.result), ("not-found", None))
        with self.fails("usage"):
            self.gleaner.scan(self.tree, older_than="soon")
        for program in ("./absent", "true"):
            with self.fails("failed"):
                replace(self.gleaner, program=program).end("a")

        id = self.gleaner.start(tree=self.tree, check="echo noise; false")["id"]
        with self.fails("conflict"), self.gleaner.session(id=id):
            self.fail()
        self.assertEqual(self.gleaner.pause(id)["state"], "resumable")
        with self.fails("incomplete") as caught, self.gleaner.resume(id):
            self.fail()
        self.assertFalse(caught.exception.result["check"]["passed"])
        self.assertEqual(self.sessions()[0]["state"], "running")

    def test_store_boot_collects_a_store_that_the_harness_describes(self):
        store = '[store.app]\nroot = "~/app"\nbucket.logs = { entries = "*.log", ttl = "9d" }'
        (self.home / "app.toml").write_text(store)
        (self.home / "app").mkdir()
        old, new = self.home / "app/old.log", self.home / "app/new.log"
        for path in (old, new):
            path.write_text("text")
        os.utime(old, (1e9, 1e9))

        gleaner = replace(self.gleaner, with_files=["app.toml"])
        gleaner.store_boot("app", dry_run=True)
        self.assertTrue(old.exists())
        survivors = gleaner.store_boot("app", newest=5, timeout="1m")["survivors"]
        self.assertEqual(
            ([entry["path"] for entry in survivors], old.exists()), ([str(new)], False)
        )

    def test_a_lease_that_is_taken_through_uvx_is_the_caller_s(self):
        command = ["uvx", "--quiet", "--from", "gleaner-cli", "gleaner", "session", "start"]
        sources = {name: os.environ[name] for name in ("UV_OFFLINE", "UV_FIND_LINKS")}
        subprocess.check_output(command, env=self.gleaner.env | sources)
        self.assertEqual(self.sessions()[0]["pid"], os.getpid())
