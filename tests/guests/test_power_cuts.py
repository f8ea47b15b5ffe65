"""A guest with its home on ext4 loses power under load. POWER_CUTS sets how often, and SEED when."""

import os
import shutil
import socket
import tarfile

import crashes
from machine import HOST, PATIENCE, Initrd, Machine, network_options, output_of, prepared, setting
from pinward import HOME


class Board:
    """Ending QEMU loses all that the guest's kernel had not yet handed to the disk."""

    def __init__(self, folder):
        self.copy, self.guest, disk = folder / "copy", None, folder / "disk"
        output_of("mkfs.ext4", "-q", disk, "64M")
        initrd = Initrd(folder, prepared("pc-kernel"))
        initrd.add_native_program(setting("PINWARD_PC_BINARY"), "pinward")
        initrd.add_kernel_modules("configfs", "virtio_pci", "virtio_blk", "virtio_net", "crc32c_generic", "ext4")
        self.options = ["-M", "q35", "-m", "256", "-vga", "none", "-drive", f"file={disk},format=raw,if=virtio"]
        self.options += network_options("virtio-net-pci,romfile=")
        self.options += initrd.boot_options("console=ttyS0")

    def recover(self, config):
        self.guest = guest = Machine("x86_64", self.options)
        guest.join_host()
        guest.sh(f"mkdir {HOME} && mount -t ext4 /dev/vda {HOME}")
        if guest.run(f"[ -f {HOME}/config.toml ]")[0]:
            guest.write(f"{HOME}/config.toml", config)
            guest.sh("sync")
        shutil.rmtree(self.copy, ignore_errors=True)
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(PATIENCE)
            guest.sh(f"nc {HOST} {server.getsockname()[1]} -e tar -c -C {HOME} . &")
            with server.accept()[0] as connection, tarfile.open(fileobj=connection.makefile("rb"), mode="r|") as files:
                files.extractall(self.copy)
        return self.copy

    def start(self):
        self.guest.sh("pinward daemon >/tmp/log 2>&1 &")

    def crash(self):
        self.guest.close()
        self.guest = None


def test_a_power_cut_loses_nothing_that_was_acknowledged(tmp_path):
    board, cuts, seed = Board(tmp_path), int(os.environ.get("POWER_CUTS", "2")), int(os.environ.get("SEED", "1"))
    try:
        tally = crashes.run(board, tmp_path, cuts, seed, longest=1, host=HOST)
    finally:
        if board.guest:
            board.guest.run("cat /tmp/log")
            board.crash()
    print(", ".join(f"{count:,} {what}" for what, count in tally.items()))
    assert tally["requests cut off"] >= cuts
