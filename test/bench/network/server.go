// The servers on Go, on one processor: a goroutine for each connection, and a deadline on every read.
// go.cpp starts it, with the descriptors that load.hpp describes.
package main

import (
	"net"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

type counts struct{ accepted, served int64 }

var tally *counts

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(socket *os.File, bufferSize int, received func(net.Conn, int)) {
	for listener := must(net.FileListener(socket)); ; tally.accepted++ {
		go func(client net.Conn) {
			defer client.Close()
			buffer := make([]byte, bufferSize)
			for {
				client.SetReadDeadline(time.Now().Add(30 * time.Second))
				size, err := client.Read(buffer)
				if err != nil {
					return
				}
				received(client, size)
			}
		}(must(listener.Accept()))
	}
}

func main() {
	runtime.GOMAXPROCS(1)
	shared := must(syscall.Mmap(4, 0, int(unsafe.Sizeof(*tally)), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED))
	tally = (*counts)(unsafe.Pointer(&shared[0]))
	socket := os.NewFile(3, "socket")
	switch os.Args[1] {
	case "answer":
		response := []byte(os.Args[2])
		serve(socket, 1024, func(client net.Conn, _ int) {
			tally.served++
			client.Write(response)
		})
	case "sink":
		serve(socket, 65536, func(_ net.Conn, size int) { tally.served += int64(size) })
	case "echo":
		udp := must(net.FilePacketConn(socket)).(*net.UDPConn)
		for buffer := make([]byte, 1024); ; {
			size, sender, _ := udp.ReadFromUDPAddrPort(buffer)
			tally.served++
			udp.WriteToUDPAddrPort(buffer[:size], sender)
		}
	}
}
