//go:build !linux

package bus

import "net"

func quiet(conn *net.TCPConn) (net.Conn, error) { return conn, nil }
