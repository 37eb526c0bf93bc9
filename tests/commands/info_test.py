"""heddle-info."""

import unittest

from commands import BUILD, EMULATED, CommandTest

INFO = BUILD / "bin/heddle-info"


def two_packages() -> str:
    """An hwloc topology: each package has four cores, and a GPU at bus 10 or 20."""

    def holding(kind: str, index: int, cpus: int, nodes: int, children: str = "") -> str:
        sets = f'cpuset="{cpus:#x}" complete_cpuset="{cpus:#x}" '
        sets += f'nodeset="{nodes:#x}" complete_nodeset="{nodes:#x}"'
        return f'<object type="{kind}" os_index="{index}" {sets}>{children}</object>'

    def package(index: int) -> str:
        cpus, node = 0xF << 4 * index, 1 << index
        cores = range(4 * index, 4 * index + 4)
        children = holding("NUMANode", index, cpus, node)
        children += "".join(holding("Core", i, 1 << i, node, holding("PU", i, 1 << i, node)) for i in cores)
        children += f'<object type="PCIDev" pci_busid="0000:{index + 1}0:00.0" '
        children += 'pci_type="0302 [10de:2330] [10de:16c1] a1"/>'
        return holding("Package", index, cpus, node, children)

    machine = holding("Machine", 0, 0xFF, 3, package(0) + package(1))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">{machine}</topology>\n'


class InfoTest(CommandTest):
    def test_it_names_heddle_the_host_and_the_settings(self) -> None:
        output = self.output_of(INFO, HEDDLE_HEAP_STEP=" 1.5g ", HEDDLE_TIMOUT="3")
        self.assertRegex(output, r"^Heddle \d+\.\d+\.\d+, built for ")
        self.assertRegex(output, r"Host: .* [1-9]\d* cores")
        self.assertRegex(output, r"GPU 0: |No GPU: \w")
        self.assertIn("HEDDLE_HEAP_STEP=1536M  (default: ", output)
        self.assertRegex(output, r"Warning: .*HEDDLE_TIMOUT.*HEDDLE_TIMEOUT")

    def test_bad_input_is_named(self) -> None:
        self.assertRegex(self.refusal_of(INFO, status=1, HEDDLE_ROUTE="pier"), "HEDDLE_ROUTE.*pier")
        self.assertIn("no-such.xml", self.refusal_of(INFO, "--topology", "no-such.xml", status=1))

    def test_pes_get_cores_of_their_own_near_their_gpus(self) -> None:
        (self.folder / "machine.xml").write_text(two_packages())
        machine = ["--topology", "machine.xml", "--gpus", "0000:20:00.0,0000:10:00.0"]
        self.assertEqual(self.output_of(INFO, "--binding", "2", *machine).split(), ["4-7", "0-3"])
        self.assertEqual(
            self.output_of(INFO, "--binding", "4", *machine).split(), ["4-5", "0-1", "6-7", "2-3"]
        )

    @unittest.skipUnless(EMULATED, "needs the emulator's machines")
    def test_a_missing_route_has_a_reason(self) -> None:
        for machine, multimem, fabric in [
            ("pcie", "no", "no"),
            ("nvswitch", "yes", "no"),
            ("nvl72", "yes", "yes"),
        ]:
            output = self.output_of(INFO, HEDDLE_EMULATE=machine)
            self.assertRegex(output, rf"\n  multimem +{multimem} +\w")
            self.assertRegex(output, rf"\n  fabric +{fabric} +\w")


if __name__ == "__main__":
    unittest.main()
