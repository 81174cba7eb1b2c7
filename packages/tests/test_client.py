"""The installed Python client, on the real program. Each test has a home of its own."""

import os
import pickle
import subprocess
import tempfile
import unittest
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from gleaner import Gleaner, GleanerError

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
        return self.gleaner.run("session list")["sessions"]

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
