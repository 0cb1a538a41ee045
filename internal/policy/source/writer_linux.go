package source

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// openForWriting asks for a read lease, which the kernel refuses while anyone
// has the file open for writing. Closing the file gives the lease back. It is
// false where it cannot tell: for another user's file, and on NFS and SMB,
// which refuse leases for reasons of their own.
func openForWriting(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var mount unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &mount) != nil {
		return false
	}
	switch uint32(mount.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
